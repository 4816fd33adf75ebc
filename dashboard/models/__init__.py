from dashboard.models.access import Scope, Token
from dashboard.models.forges import Delivery
from dashboard.models.incidents import (
    Direction,
    Incident,
    IncidentEvent,
    IncidentState,
    Shift,
    Waiver,
)
from dashboard.models.jobs import Attempt, Installation, Job, JobState, Priority, Purpose, Worker
from dashboard.models.projects import Commit, Project, Tag
from dashboard.models.results import Artifact, Environment, Result, UploadKey
from dashboard.models.series import Case, Point, Series

__all__ = [
    "Artifact",
    "Attempt",
    "Case",
    "Commit",
    "Delivery",
    "Direction",
    "Environment",
    "Incident",
    "IncidentEvent",
    "IncidentState",
    "Installation",
    "Job",
    "JobState",
    "Point",
    "Priority",
    "Project",
    "Purpose",
    "Result",
    "Scope",
    "Series",
    "Shift",
    "Tag",
    "Token",
    "UploadKey",
    "Waiver",
    "Worker",
]
