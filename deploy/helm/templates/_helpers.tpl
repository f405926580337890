{{- define "oxisol.selector" -}}
app.kubernetes.io/name: oxisol
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "oxisol.labels" -}}
{{ include "oxisol.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "oxisol.runsNamespace" -}}
{{ .Values.runs.namespace | default .Release.Namespace }}
{{- end }}

{{- define "oxisol.podTemplate" -}}
{{- $pulling := dict "spec" (dict "imagePullSecrets" .Values.imagePullSecrets) }}
{{- mergeOverwrite $pulling (deepCopy .Values.runs.podTemplate) | toJson }}
{{- end }}
