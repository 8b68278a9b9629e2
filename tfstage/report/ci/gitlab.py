"""The three totals that GitLab's merge request widget reads from `artifacts:reports:terraform`."""

import json

from tfstage.report.record import RunRecord

_MOST = 999_999


def render_gitlab(record: RunRecord) -> str:
    planned = record.planned
    totals = {"create": planned.add, "update": planned.change, "delete": planned.destroy}
    return json.dumps({name: min(total, _MOST) for name, total in totals.items()}) + "\n"
