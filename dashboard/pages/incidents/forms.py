"""The form that triages an incident."""

from typing import Any

from django import forms

from dashboard.incidents.triage import Triage
from dashboard.models import Incident, IncidentState
from dashboard.pages.widgets.forms import Form

_MEANINGS = {
    IncidentState.OPEN: "Open",
    IncidentState.ACKNOWLEDGED: "Acknowledged: someone is on it",
    IncidentState.ACCEPTED: "Accepted: the new level is the baseline",
    IncidentState.NOISE: "Noise: the change was not real, or its results were taken back",
    IncidentState.FIXED: "Fixed",
}


class TriageForm(Form):
    """It posts each field with the value that the page showed, which tells what was edited."""

    state = forms.ChoiceField(choices=list(_MEANINGS.items()))
    owner = forms.RegexField(r"^[^\x00-\x1f\x7f]+\Z", max_length=200, required=False, strip=True)
    link = forms.RegexField(
        r"^https?://[^\s\x00-\x1f]+\Z",
        max_length=2000,
        required=False,
        strip=True,
        label="Link to an issue or a fix",
        error_messages={"invalid": "A link starts with https:// or http://, and has no spaces."},
    )
    note = forms.CharField(max_length=10_000, required=False, widget=forms.Textarea({"rows": 3}))

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for field in self.fields.values():
            field.show_hidden_initial = True

    def edits(self) -> Triage:
        return Triage(**{name: self.cleaned_data[name] for name in self._edited()})

    def seen(self) -> dict[str, str]:
        """What the page showed. A script that posts the form may leave that out."""
        shown = {name: self.data.get(self[name].html_initial_name) for name in self.fields}
        return {name: value for name, value in shown.items() if value is not None}

    def rebased(self, incident: Incident, problem: str) -> "TriageForm":
        """The same edits over the incident as it is now, so that saving again keeps them."""
        now = {name: getattr(incident, name) for name in self.fields}
        data = {self[name].html_initial_name: value for name, value in now.items()}
        form = TriageForm(data | now | {name: self.data.get(name, "") for name in self._edited()})
        form.add_error(None, problem)
        return form

    def _edited(self) -> list[str]:
        seen = self.seen()
        return [
            name
            for name in self.fields
            if (name in self.changed_data if name in seen else name in self.data)
        ]
