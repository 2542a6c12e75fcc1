# A failed Job is the alarm; the reports are in MLflow. The volume holds suite.yaml and the folder
# baseline, and the secret holds MLFLOW_TRACKING_URI and its credentials.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: textward-check
spec:
  schedule: "17 3 * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 0 # a regression does not go away when it is tried again
      activeDeadlineSeconds: 7200
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: check
              image: YOUR_IMAGE
              workingDir: /suite
              command: [textward, check, "models:/spam@champion", --suite, suite.yaml, --baseline, baseline]
              envFrom:
                - secretRef: {name: textward}
              volumeMounts:
                - {name: suite, mountPath: /suite}
          volumes:
            - name: suite
              persistentVolumeClaim: {claimName: textward-suite}
