"""Write each night's page."""

from ringwatch.report.night_page import night_page
from ringwatch.stages.job import Job, Summary
from ringwatch.workspace import read_json, write_whole


def page(job: Job) -> Summary:
    workspace, arrows = job.workspace, read_json(job.table("rings", "arrows.json"))
    for day in job.run.days:
        write_whole(workspace.page(day), night_page(workspace, day, arrows[str(day)]), job.scratch)
    count = len(job.run.days)
    return {
        "headline": f"{count:,} page{'s' * (count > 1)}",
        "published": workspace.listed(*map(workspace.page, job.run.days)),
    }
