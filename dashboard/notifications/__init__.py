"""Tells people of incidents and alerts, by Slack-compatible webhook and by e-mail."""
