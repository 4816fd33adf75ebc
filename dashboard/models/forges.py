"""What forges have told us."""

from django.db import models
from django.utils import timezone

from dashboard.models.projects import Project


class Delivery(models.Model):
    """An authentic webhook request."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="deliveries")
    forge = models.CharField(max_length=16)
    # The forge's id for it, which a redelivery repeats.
    key = models.CharField(max_length=200)
    event = models.CharField(max_length=200)
    packed_payload = models.BinaryField()
    received_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "key"], name="one_delivery")]

    def __str__(self) -> str:
        return f"{self.forge} {self.event}"
