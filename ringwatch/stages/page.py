"""Write each night's page."""

from ringwatch.publishing import draft
from ringwatch.report.night_page import night_page
from ringwatch.stages.job import Job, Summary
from ringwatch.workspace import read_json


def page(job: Job) -> Summary:
    arrows = read_json(job.table("rings", "arrows.json"))
    scored, grouped = job.inputs["score"].folder, job.inputs["rings"].folder
    for day in job.run.days:
        content = night_page(
            read_json(draft(scored, day, "night.json")),
            draft(scored, day, "scores.parquet"),
            draft(grouped, day, "rings.parquet"),
            arrows[str(day)],
        )
        draft(job.folder, day, "report.html").write_bytes(content)
    count = len(job.run.days)
    return {"headline": f"{count:,} page{'s' * (count > 1)}"}
