"""Train the detector on the unedited graph, the edited one or both, keep the better, and fit the trees."""

from ringwatch.config import Config
from ringwatch.errors import InputError
from ringwatch.model_files import save_detector, save_trees
from ringwatch.stages.job import Job, Summary
from ringwatch.stages.shard_files import NO_EDGES, Layout, ShardFiles
from ringwatch.stages.split_checks import leak_message
from ringwatch.workspace import CheckpointFile
from ringwatch_models.leaks import copies_label
from ringwatch_models.runtime import best_device
from ringwatch_models.training import Fit, Profile, profile_training, train_detector
from ringwatch_models.trees import train_trees

CONFIDENCE = 0.975


def train(job: Job) -> Summary:
    config, layout = job.config, Layout.of(job.inputs["graph"].summary)
    if "edges" in config.detector.without:
        layout = layout._replace(relations=NO_EDGES)
    training, validation = (
        ShardFiles(job.inputs["graph"], split, layout) for split in ("train", "validation")
    )
    profile = profile_training(training, config.seed)
    _refuse_leaks(config, profile)

    def fit(name: str, shards: ShardFiles, start: Fit | None = None) -> Fit:
        shards.keeping = validation.keeping = False  # The trainer holds its own, encoded copy.
        return train_detector(
            shards,
            validation,
            profile,
            config.detector,
            config.seed,
            report=lambda line: job.report(f"{name}, {line}"),
            checkpoint=CheckpointFile(job.checkpoints / name),
            start=start.detector if start else None,
        )

    job.report("trees")
    save_trees(train_trees(training, validation, profile, config.seed), job.folder)
    edited, fits = "augment" in job.inputs and job.inputs["augment"].summary["edits"], {}
    if not edited or config.augment.use == "auto":
        fits["unedited"] = fit("unedited", training)
    if edited:
        del training
        # With a set number of epochs, going on from the unedited fit would win just by training longer.
        start = None if config.detector.epochs else fits.get("unedited")
        fits["edited"] = fit("edited", ShardFiles(job.inputs["rebuild"], "train", layout), start)
    kept = (
        "edited" if edited and (len(fits) == 1 or edits_win(fits["edited"], fits["unedited"])) else "unedited"
    )
    save_detector(fits[kept].detector, job.folder)
    results = ", ".join(f"{fit.validation_ap:.3f} {name}" for name, fit in fits.items())
    return {
        "headline": f"detector's validation AP {results}; on {best_device().type}",
        "kept": kept,
        "fits": {
            name: {"validation_ap": fit.validation_ap, "epochs": fit.epochs, "best_epoch": fit.best_epoch}
            for name, fit in fits.items()
        },
        **layout._asdict(),
    }


def edits_win(edited: Fit, unedited: Fit) -> bool:
    """Edits must be clearly better. The higher of two noisy figures is often just the luckier."""
    return edited.chance_of_beating(unedited) >= CONFIDENCE


def _refuse_leaks(config: Config, profile: Profile) -> None:
    for at, name in enumerate(config.feature_columns):
        column = (profile.numbers[:, at], profile.categories[:, at])
        if name not in config.labels.allow_features and copies_label(
            *column, profile.labels, profile.weights
        ):
            raise InputError(leak_message(name))
