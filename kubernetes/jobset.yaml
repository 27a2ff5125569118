# The acceptance plan on 2 nodes of 8 GPUs. docs/installing.md says what to create first; change what is marked "yours".
apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata:
  name: assay
  labels:
    kueue.x-k8s.io/queue-name: gpu-queue # yours
spec:
  network:
    enableDNSHostnames: true
    subdomain: assay
  successPolicy:
    operator: All
    targetReplicatedJobs: [launcher]
  failurePolicy:
    maxRestarts: 0
  replicatedJobs:
    - name: node
      replicas: 1
      template:
        spec:
          completionMode: Indexed
          completions: 2 # yours, as are parallelism and NODES
          parallelism: 2
          backoffLimit: 0
          template:
            spec:
              restartPolicy: Never
              containers:
                - name: node
                  image: &image assay:0.1.0 # yours
                  command: [bash, -euc]
                  args:
                    - |
                      mkdir -p /run/sshd
                      exec /usr/sbin/sshd -D -e -h /keys/key -o AuthorizedKeysFile=/keys/key.pub -o StrictModes=no \
                        -o PasswordAuthentication=no
                  resources:
                    limits:
                      nvidia.com/gpu: "8" # yours, as is GPUS_PER_NODE; add your fabric's devices here
                  securityContext:
                    capabilities:
                      add: [IPC_LOCK, SYS_CHROOT, AUDIT_WRITE]
                  volumeMounts:
                    - &keys-mount {name: keys, mountPath: /keys, readOnly: true}
                    - {name: results, mountPath: /results}
                    - {name: shared-memory, mountPath: /dev/shm}
              volumes:
                - &keys {name: keys, secret: {secretName: assay-ssh, defaultMode: 256}}
                - {name: results, persistentVolumeClaim: {claimName: assay-results}}
                - {name: shared-memory, emptyDir: {medium: Memory}}
    - name: launcher
      replicas: 1
      template:
        spec:
          completionMode: Indexed
          completions: 1
          parallelism: 1
          backoffLimit: 0
          template:
            spec:
              restartPolicy: Never
              containers:
                - name: launcher
                  image: *image
                  env:
                    - {name: NODES, value: "2"}
                    - {name: GPUS_PER_NODE, value: "8"}
                    - name: JOBSET
                      valueFrom:
                        fieldRef:
                          fieldPath: metadata.labels['jobset.sigs.k8s.io/jobset-name']
                  command: [bash, -euc]
                  args:
                    - |
                      mkdir -p ~/.ssh
                      { printf '* ' && cat /keys/key.pub; } >~/.ssh/known_hosts
                      printf 'IdentityFile /keys/key\nBatchMode yes\nConnectTimeout 5\n' >~/.ssh/config
                      for ((k = 0; k < NODES; k++)); do
                        host=$JOBSET-node-0-$k.assay
                        until ssh "$host" true; do
                          if ((SECONDS > 1800)); then echo "$host does not answer" && exit 3; fi
                          sleep 5
                        done
                        echo "$host slots=$GPUS_PER_NODE" >>/tmp/hosts
                      done
                      exec mpirun --allow-run-as-root --hostfile /tmp/hosts --bind-to none -x LD_LIBRARY_PATH \
                        --mca orte_keep_fqdn_hostnames 1 --mca plm_rsh_no_tree_spawn 1 \
                        /usr/local/bin/assay run /usr/local/share/assay/inputs/acceptance.ini --device cuda -o /results
                  volumeMounts: [*keys-mount]
              volumes: [*keys]
