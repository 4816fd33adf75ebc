"""What a measurement yields, whether a worker took it or someone uploaded it."""

import statistics
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, JsonValue, model_validator

from runners.protocol.fields import Label, Name, Params, Sha, Text
from runners.units import stored_unit

Better = Literal["lower", "higher"]
Status = Literal["ok", "failed", "invalid"]

OWN_TOOL = "pacewatch"
# The check that says whether a command's pairs were taken in alternating turns, or why not.
LOCKSTEP_CHECK = "lockstep"
# Far beyond any measurement, and small enough that sums and squares stay finite. Version 0.1.0
# took up to 1e100 in any unit, so it has stored up to 1e100 TiB, as bytes.
_LARGEST = 1e113
Sample = Annotated[float, Field(allow_inf_nan=False, gt=-_LARGEST, lt=_LARGEST, strict=True)]
EXAMPLE_METRICS = {"wall_time": {"unit": "s", "better": "lower", "samples": [1.34, 1.35, 1.33]}}


class Metric(BaseModel):
    """Independent samples of one quantity. Times become seconds, and sizes bytes."""

    model_config = ConfigDict(extra="forbid")

    unit: Label
    better: Better
    # Long lists stop at their first wrong item, or a request could make millions of errors.
    samples: list[Sample] = Field(min_length=1, fail_fast=True)
    # Left out when there is none, since version 0.1.0 refuses a field that it does not know.
    standard_error: Annotated[Sample, Field(ge=0)] | None = Field(
        None,
        description="A score's own error, as of an accuracy. A verdict then rests on it.",
        examples=[None],
        exclude_if=lambda error: error is None,
    )

    @model_validator(mode="after")
    def _convert(self) -> Self:
        self.unit, factor = stored_unit(self.unit)
        if factor != 1:
            self.samples = [sample * factor for sample in self.samples]
            self.standard_error = self.standard_error and self.standard_error * factor
            if max(self.standard_error or 0, *map(abs, self.samples)) >= _LARGEST:
                raise ValueError(f"a sample must be less than {_LARGEST:g} {self.unit}")
        return self

    @property
    def median(self) -> float:
        return statistics.median(self.samples)


class Check(BaseModel):
    """One piece of evidence that a run measured what it claims to."""

    name: Name = Field(examples=["media_sent"])
    outcome: Literal["passed", "failed", "unknown"]
    detail: Text = Field(examples=["200 of 200 requests"])
    crashed: bool = Field(
        False,
        description="Whether it is unknown because a run crashed, which a second try did not.",
        exclude_if=lambda crashed: not crashed,
    )


class CaseResult(BaseModel):
    """The samples of one case at one commit on one host, or why there are none."""

    model_config = ConfigDict(extra="forbid")

    benchmark: Name = Field(examples=["import"])
    params: Params = {}
    status: Status = "ok"
    metrics: dict[Name, Metric] = Field({}, examples=[EXAMPLE_METRICS])
    tool: Label = Field("", description="What measured it. Each tool has its own series.")
    settings: Label = Field("", description="A change of this value is a break in the series.")
    command: Text = ""
    message: Text = Field("", description="Why the status is not `ok`.")
    log: Text = Field("", description="The end of the output of a run that is not `ok`.")
    warnings: list[Text] = Field([], fail_fast=True)
    checks: list[Check] = Field([], fail_fast=True)
    artifacts: dict[Name, JsonValue] = Field({}, description="Import trees, profiles, telemetry.")

    @model_validator(mode="after")
    def _has_metrics(self) -> Self:
        if self.status == "ok" and not self.metrics:
            raise ValueError("a result whose status is 'ok' needs at least one metric")
        return self


class Upload(BaseModel):
    """Results that were measured elsewhere, for one commit on one hardware."""

    model_config = ConfigDict(extra="forbid")

    key: Name | None = Field(
        None, description="Sending a key again changes nothing.", examples=["build-812"]
    )
    commit: Sha
    hardware: Name = Field(examples=["h100"])
    host: Label = ""
    results: list[CaseResult] = Field(min_length=1, fail_fast=True)
