"""Brings the JSON of earlier releases up to today's format."""

from typing import Any

from ..errors import ConfigError

FORMAT_VERSION = 2

# Version 1 named one of these in `details["kind"]`.
_SUBJECTS: dict[str, dict[str, Any]] = {
    "features": {
        "noun": "feature",
        "title": "What each feature adds to the prediction",
        "base_title": "Baseline",
        "grand_title": "Prediction",
    },
    "data": {
        "noun": "training item",
        "title": "What the training data is worth",
        "base_title": "Score with no data",
        "rank_by": "value",
    },
    "table": {"as_shares": True},
}


def upgraded(saved: dict[str, Any]) -> dict[str, Any]:
    if (version := saved["format_version"]) > FORMAT_VERSION:
        raise ConfigError(f"This result has format {version}. Upgrade Apportion.")
    return _from_version_1(saved) if version == 1 else saved


def _from_version_1(saved: dict[str, Any]) -> dict[str, Any]:
    details, outputs = saved["details"], saved["outputs"]
    subject = dict(_SUBJECTS.get(str(details.get("kind")), {}))
    axes = {"output": outputs}
    if details.get("kind") == "features" and "feature_values" in details:
        subject["feature_values"] = rows = details["feature_values"]
        axes = {"row": [f"row {at}" for at in range(len(rows))], "output": details["output_names"]}
    notes = details.get("notes")
    return saved | {
        "subject": subject,
        "axes": [{"name": name, "labels": labels} for name, labels in axes.items() if labels],
        "notes": list(map(str, notes)) if isinstance(notes, list) else [],
        "said_without": {},
    }
