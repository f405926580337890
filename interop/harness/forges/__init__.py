"""Hosts of repositories: a real Gitea, and stand-ins for GitHub and GitLab."""
