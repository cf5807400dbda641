"""Train the detector on the unedited graph, the edited one or both, and keep the better."""

from ringwatch.config import Config
from ringwatch.errors import InputError
from ringwatch.model_files import save_detector
from ringwatch.stages.job import Job, Summary
from ringwatch.stages.shard_files import ShardFiles
from ringwatch_models.leaks import copies_label
from ringwatch_models.runtime import best_device
from ringwatch_models.training import Fit, Profile, profile_training, train_detector

GRAPH_STAGES = {"unedited": "graph", "edited": "rebuild"}


def train(job: Job) -> Summary:
    use = job.config.augment.use
    edited = (
        use != "never" and job.inputs["augment"].summary["added"] + job.inputs["augment"].summary["pruned"]
    )
    graphs = ["unedited"] if not edited else ["edited"] if use == "always" else ["unedited", "edited"]
    fits = {name: _fit(job, name) for name in graphs}
    kept = max(fits, key=lambda name: fits[name].validation_ap)
    save_detector(fits[kept].detector, job.folder)
    results = ", ".join(f"{fit.validation_ap:.3f} {name}" for name, fit in fits.items())
    return {
        "headline": f"validation AP {results}; on {best_device().type}",
        "kept": kept,
        "fits": {
            name: {"validation_ap": fit.validation_ap, "epochs": fit.epochs, "best_epoch": fit.best_epoch}
            for name, fit in fits.items()
        },
    }


def _fit(job: Job, graph: str) -> Fit:
    config = job.config
    training = ShardFiles(job.table(GRAPH_STAGES[graph], "shards"), "train")
    validation = ShardFiles(job.table("graph", "shards"), "validation")
    profile = profile_training(training, config.seed)
    _refuse_leaks(config, profile)
    return train_detector(
        training,
        validation,
        profile,
        config.detector,
        config.seed,
        lambda line: job.report(f"{graph}, {line}"),
    )


def _refuse_leaks(config: Config, profile: Profile) -> None:
    for at, name in enumerate(config.transactions.feature_columns):
        column = (profile.numbers[:, at], profile.categories[:, at])
        if name not in config.labels.allow_features and copies_label(
            *column, profile.labels, profile.weights
        ):
            raise InputError(
                f"Column {name!r} alone tells fraud from genuine rows, so it probably copies the label. Take "
                "it out of transactions.features or, if it is known at payment time, list it in "
                "labels.allow_features."
            )
