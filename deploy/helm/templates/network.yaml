apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}
  labels: {{- include "oxisol.labels" . | nindent 4 }}
spec:
  selector: {{- include "oxisol.selector" . | nindent 4 }}
  ports:
    - {name: http, port: 80, targetPort: http}
{{- if .Values.ingress.enabled }}
{{- $host := (urlParse .Values.url).hostname }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: {{ .Release.Name }}
  labels: {{- include "oxisol.labels" . | nindent 4 }}
  annotations: {{- toYaml .Values.ingress.annotations | nindent 4 }}
spec:
  {{- with .Values.ingress.className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  tls:
    - hosts: [{{ quote $host }}]
      {{- with .Values.ingress.tlsSecretName }}
      secretName: {{ quote . }}
      {{- end }}
  rules:
    - host: {{ quote $host }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service:
                name: {{ .Release.Name }}
                port: {name: http}
{{- end }}
