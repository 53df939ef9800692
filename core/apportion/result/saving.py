"""A result to JSON and back. A field that holds a record is rebuilt here."""

import json
from typing import TYPE_CHECKING

import numpy as np
from attrs import fields_dict

from ..errors import ConfigError
from ..extra_contracts import Terms
from ..files import plain
from ..labels import Axis, Segment, Subject, Union
from .cases import CaseValues
from .metrics import Checkpoint, Metrics
from .parts import Parts, as_floats
from .versions import FORMAT_VERSION, upgraded

if TYPE_CHECKING:
    from .result import Result


def to_json(result: Result) -> str:
    terms = {"sparse_terms": plain(result.sparse_terms._asdict())} if result.sparse_terms else {}
    refined = {"refined": json.loads(result.refined.to_json())} if result.refined else {}
    saved = {"format_version": FORMAT_VERSION, **plain(result), **terms, **refined}
    return json.dumps(saved, allow_nan=False)


def from_json[R: Result](cls: type[R], text: str) -> R:
    try:
        saved = json.loads(text)
        if "error" in saved and "values" not in saved:
            raise ConfigError(f"This input has no result: {saved['error']}")
        fields = {k: v for k, v in upgraded(saved).items() if k in fields_dict(cls)}
        fields["subject"] = Subject(**fields["subject"])
        fields["axes"] = [Axis(**axis) for axis in fields["axes"]]
        fields["said_without"] = {int(k): v for k, v in fields["said_without"].items()}
        fields["metrics"] = Metrics(**fields["metrics"])
        fields["parts"] = fields["parts"] and Parts(**fields["parts"])
        fields["cases"] = fields.get("cases") and CaseValues(**fields["cases"])
        fields["segments"] = tuple(Segment(*segment) for segment in fields["segments"])
        fields["history"] = tuple(
            Checkpoint(count, as_floats(values), as_floats(errors))
            for count, values, errors in fields["history"]
        )
        fields["unions"] = [Union(a, tuple(b), c) for a, b, c in fields.get("unions", ())]
        if terms := fields.get("sparse_terms"):
            shape = (len(terms["members"]), *np.shape(fields["values"])[1:])
            arrays = (as_floats(terms[name]).reshape(shape) for name in Terms._fields[1:])
            fields["sparse_terms"] = Terms(list(map(tuple, terms["members"])), *arrays)
        if refined := fields.get("refined"):
            fields["refined"] = cls.from_json(json.dumps(refined))
        return cls(**fields)
    except (AttributeError, KeyError, TypeError, ValueError, RecursionError) as error:
        raise ConfigError(f"This is not a saved result: {error!r}") from error
