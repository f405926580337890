apiVersion: v2
name: oxisol
description: The Oxisol workspace server, with each plan and apply as a Kubernetes Job
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.25.0-0"
