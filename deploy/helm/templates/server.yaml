{{- if not (hasPrefix "https://" .Values.url) }}
{{- fail "Set url to the server's address, which must start with https://." }}
{{- end }}
{{- if and (gt (int .Values.replicas) 1) (not .Values.postgres) }}
{{- fail "More than one replica needs postgres=true." }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}
  labels: {{- include "oxisol.labels" . | nindent 4 }}
data:
  pod-template.json: {{ include "oxisol.podTemplate" . | quote }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
  labels: {{- include "oxisol.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    type: {{ ternary "RollingUpdate" "Recreate" .Values.postgres }}
  selector:
    matchLabels: {{- include "oxisol.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "oxisol.labels" . | nindent 8 }}
      annotations:
        # The server reads the template when it starts.
        checksum/pod-template: {{ include "oxisol.podTemplate" . | sha256sum | quote }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      serviceAccountName: {{ .Release.Name }}
      enableServiceLinks: false
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: server
          image: {{ required "Set image to one built from deploy/Dockerfile." .Values.image | quote }}
          command: [oxisol]
          args:
            - server
            - -listen=0.0.0.0:8800
            - -data=/var/lib/oxisol/data
            - {{ print "-url=" .Values.url | quote }}
            {{- with .Values.storage }}
            - {{ print "-storage=" . | quote }}
            {{- end }}
            - -runs={{ int .Values.runs.parallel }}
            - {{ print "-run-memory=" .Values.runs.memory | quote }}
            - -executor=kubernetes
            - {{ print "-kubernetes-image=" .Values.image | quote }}
            - -kubernetes-namespace={{ include "oxisol.runsNamespace" . }}
            - -kubernetes-pod-template=/etc/oxisol/pod-template.json
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          envFrom:
            - secretRef:
                name: {{ required "Set secretName to a Secret with OXISOL_SERVER_KEY." .Values.secretName | quote }}
          env:
            # Named again, so that a pod without them does not start and then make its own key or database.
            {{- range ternary (list "OXISOL_SERVER_KEY" "OXISOL_DATABASE") (list "OXISOL_SERVER_KEY") .Values.postgres }}
            - name: {{ . }}
              valueFrom:
                secretKeyRef:
                  name: {{ quote $.Values.secretName }}
                  key: {{ . }}
            {{- end }}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - name: http
              containerPort: 8800
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          resources: {{ toJson .Values.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: data, mountPath: /var/lib/oxisol}
            - {name: settings, mountPath: /etc/oxisol, readOnly: true}
            - {name: temporary, mountPath: /tmp}
      volumes:
        - name: data
          {{- if .Values.postgres }}
          emptyDir: {}
          {{- else }}
          persistentVolumeClaim:
            claimName: {{ .Release.Name }}
          {{- end }}
        - name: settings
          configMap:
            name: {{ .Release.Name }}
        - name: temporary
          emptyDir: {}
{{- if not .Values.postgres }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{ .Release.Name }}
  labels: {{- include "oxisol.labels" . | nindent 4 }}
  annotations:
    helm.sh/resource-policy: keep
spec:
  accessModes: [ReadWriteOnce]
  {{- with .Values.volume.storageClassName }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests:
      storage: {{ quote .Values.volume.size }}
{{- end }}
{{- if gt (int .Values.replicas) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ .Release.Name }}
  labels: {{- include "oxisol.labels" . | nindent 4 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- include "oxisol.selector" . | nindent 6 }}
{{- end }}
