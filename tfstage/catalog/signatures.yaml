# Error signatures. The first rule that matches a diagnostic decides. The causes are model-labelled from
# public error reports and provider source; none was reproduced against a real cloud.
#
# A diagnostic is matched as two lines, its summary and its detail, with runs of white space made one space.
# Patterns are regular expressions, and ignore case.
#   summary   must match the start of the summary
#   any       one of these must occur
#   all       each of these must occur
#   unless    none of these may occur
#   reason    follows "retrying because"
#   attempts  a cap on attempts in all
#   lacks     what is not there, as a `Lack` of signatures.py. A pattern's group `name` has its name.
#   rejects   the argument that the error is about, as a path into the planned object
#   may_leave_an_object  a permanent error that comes after the cloud has begun to create

# --- The state was not saved: a retry would fork it

- cause: state_not_saved
  summary: '(the engine exited.*\n.*)?failed to (persist state|save state|serialize state|create local state file)'
  reason: the state could not be saved
  help: Do not apply again yet. Restore access to the backend first.

# --- Text that the user wrote or a script printed, which may quote any other error

- cause: condition
  summary: instance cannot be destroyed|resource instance cannot be destroyed
  reason: prevent_destroy is set
  help: Undo the change that destroys it, or remove prevent_destroy from its lifecycle block.
- cause: condition
  summary: '(resource|module output value) (pre|post)condition failed|invalid value for (input )?variable|check block assertion failed'
  reason: a condition in the configuration failed
- cause: unknown
  summary: '[\w-]+ provisioner error'
  reason: a provisioner failed
- cause: unknown
  summary: >-
    (unexpected )?external program|command execution failed|error occurr?ed during shell execution|execution of command
  reason: a program that the configuration runs failed
- cause: action
  summary: error when invoking action|an action did not finish
  reason: an action failed
- cause: permanent
  any: ['backend (configuration (block has )?|type )changed', unsetting the previously set backend]
  reason: the backend has changed
  help: Run `init` with -migrate-state to take the state along, or with -reconfigure to use the one that is there.
- cause: uninitialized
  any: ['(terraform|tofu) init', module not installed, backend initialization required]
  reason: the folder is not initialized

# --- A `moved` block that the engine rejects. It checks one only once it knows the block's instances.

- cause: invalid_move
  summary: moved object still exists|(ambiguous|redundant) move statement|cyclic dependency in move statements
  reason: a moved block is invalid

# --- Needs a stage, not a retry

- cause: unconfigured
  any:
    - 'http://localhost(:80)?/(api|version|openapi)'
    - 'http://localhost:8080/version'
    - 'invalid configuration: no configuration has been provided'
    - no client config
    - 'config_paths?.{0,3} refers to an invalid path'
    - 'dial tcp (127\.0\.0\.1|\[::1\])?:(5432|0)\b'
    - 'dial tcp :\d'
    - no vault token (found|set)
    - failed to configure Vault address
    - provider configuration is incomplete
    - 'the configuration for provider\S* depends on values that cannot be determined until apply'
  reason: a provider ran without its connection
  help: &link >-
    If the provider connects to something that this configuration creates, and no reference shows that,
    list it in stages.yaml under hosts.ADDRESS.providers.
- cause: unconfigured
  all: ['http://localhost/', '(127\.0\.0\.1|\[::1\]):80\b']
  reason: a provider ran without its connection
  help: *link
- cause: unknown_keys
  summary: invalid (count|for_each|import|enabled|lifecycle)
  any: [cannot be determined until apply, known only after apply, "(not|won't be) (yet )?known until (the )?apply"]
  reason: its instances are not known until apply
- cause: unknown_keys
  summary: condition must be known
  reason: the condition of its action is not known until apply
- cause: unknown_keys
  any: [depends on values that cannot be determined until apply]
  reason: its import ID is not known until apply
- cause: missing_crd
  any:
    - no matches for kind
    - CRD may not be installed
    - isn't valid for cluster, check the APIVersion and Kind
    - ensure CRDs are installed first
    - cannot select exact GV from REST mapper
  unless: [dial tcp, ': unauthorized', '^unauthorized', provide credentials, 'x509: ']
  attempts: 2
  lacks: kind
  reason: the cluster does not know this kind of object
  help: Check apiVersion and kind, and give the resource a depends_on to whatever installs its CRD.
- cause: missing_crd
  any: [Manifest configuration incompatible with resource schema]
  attempts: 2
  reason: the CRD in the cluster does not fit the manifest
  help: Check the fields against the CRD, and give the resource a depends_on to whatever upgrades that.
- cause: permanent
  summary: 'cycle:'
  reason: the configuration has a dependency cycle
  help: Remove one of the references or depends_on entries between the listed objects.
- cause: permanent
  summary: moved resource instances excluded by targeting
  reason: a pending move lies outside the targets
  help: Add the -target options that the error lists, or run without -target.
- cause: permanent
  summary: provider configuration not present
  any: ['original provider configuration at (?P<name>(module\.[\w-]+\.)*provider)\[', provider configuration]
  lacks: provider
  reason: a provider block has left the configuration before its objects

# --- Still being deleted: wait, and never import

- cause: transient
  any: [object is being deleted, because it is being terminated]
  reason: an earlier object of that name, or its namespace, is still being deleted
  help: If it never goes, look for a finalizer that no controller removes.

# --- Needs a person

- cause: permanent
  summary: error releasing the state lock
  reason: the state lock could not be released
  help: Make sure that no other run is active. If the lock stays, the next run shows how to remove it.
- cause: permanent
  any: [ExpiredToken, security token included in the request is expired, SSO session has expired, AADSTS700082, AADSTS700024]
  reason: the cloud credentials have expired
  help: Sign in again or renew the session. A new plan does not renew it.
- cause: permanent
  any: [UnsupportedAvailabilityZoneException]
  reason: an availability zone cannot host the cluster
  help: Use subnets in the zones that the error lists.
- cause: permanent
  any: [NodeCreationFailure, 'unable to establish (outbound )?connection from agents']
  reason: the nodes could not join the cluster
  help: >-
    Check the nodes' outbound network access, DNS and permissions. They also need a network plugin, so that must not
    depend on them: in the EKS module, give the vpc-cni add-on `before_compute = true`.
  may_leave_an_object: true
- cause: permanent
  any: ["last state: 'DEGRADED'"]
  reason: an add-on never became healthy
  help: It probably has no nodes to run on. Give it a depends_on to a node group.
- cause: permanent
  any:
    - exceeding quota limits
    - exceeding approved
    - '\bQuotaExceeded\b'
    - InsufficientVCPUQuota
    - not enough available droplet limit
    - '\b(Vcpu|Vpc|Address|Instance|NatGateway|Resource)LimitExceeded'
    - "quota '[A-Z0-9_]+' exceeded"
    - insufficient (regional |project )?quota to satisfy
    - 'forbidden: exceeded quota'
  unless: [per minute]
  reason: a quota is used up
  help: Ask for a higher quota, free some of it, or choose a smaller size or another region.
- cause: permanent
  any: [PropertyChangeNotAllowed]
  reason: the property cannot be changed on the existing object
  help: A failed create may have left an object of that name behind, with other properties.
  may_leave_an_object: true
- cause: permanent
  any: ['pod_cidr.{0,60}can ?not be (specified|set)']
  reason: the provider rejects pod_cidr with this network plugin
  help: Take pod_cidr out, or choose kubenet or the overlay mode.
  rejects: network_profile.0.pod_cidr
- cause: permanent
  any: ['deletion_protection is set to true', cannot delete protected, without setting deletion_protection=false]
  reason: deletion protection is on
  help: Set deletion_protection = false and apply that alone first.
- cause: permanent
  any: ['without setting deletion_policy="DELETE"']
  reason: the deletion policy is PREVENT
  help: Set deletion_policy = "DELETE" and apply that alone first.
- cause: permanent
  any: [delete protection is enabled for cluster]
  reason: delete protection is on
  help: Set delete_protection = false and apply that alone first.
- cause: permanent
  any: [invalid version slug, invalid droplet size]
  reason: the version or size is not offered
  help: '`doctl kubernetes options versions` and `doctl kubernetes options sizes` list the valid ones.'
- cause: permanent
  any: ['another operation \(install/upgrade/rollback\) is in progress']
  reason: the Helm release is stuck in a pending state
  help: >-
    If nothing else is deploying it, look at `helm history --kube-context CONTEXT -n NAMESPACE RELEASE`. Then
    use `helm rollback` with the same arguments, or `helm uninstall` if its first install never finished.
- cause: permanent
  any: [exists and cannot be imported into the current release, invalid ownership metadata]
  reason: an object in the chart belongs to something else
  help: >-
    There is no release to adopt. Delete the object that the error names, or give it the label and
    annotations that the error lists.
- cause: permanent
  any: [there was a field manager conflict]
  reason: another controller manages the same field
  help: Stop setting the field, or set force_conflicts = true in the resource's field_manager block.
- cause: permanent
  any: ['executable \S+ not found', 'exec plugin: invalid apiVersion']
  reason: the provider's credential command is missing or out of date
  help: Install the command that the exec block names, and check the block's api_version.
- cause: permanent
  any: ['x509: certificate signed by unknown authority']
  unless: [failed calling webhook]
  reason: the server's certificate is not trusted
  help: Check that the provider's CA certificate belongs to the server that it connects to.
- cause: permanent
  any: ['is forbidden: User "system:serviceaccount:']
  reason: a service account lacks permission
  help: The provider may be using the identity of the pod that it runs in. Check its credentials.
- cause: permanent
  all: ['Code: 403', permission denied, lookup-self]
  reason: the Vault token has expired or was revoked
  help: Issue a new token. If a resource makes it, apply with -replace and -target for that resource.
- cause: permanent
  any: [Vault is sealed]
  reason: Vault is sealed
  help: >-
    Unseal it with `vault operator unseal -address=SERVER_URL`. A new Vault first needs `vault operator init`,
    with the same address.
- cause: permanent
  any: ['admission webhook .{0,200}denied the request', RequestDisallowedByPolicy]
  reason: a policy denied the request
- cause: permanent
  any: [field is immutable]
  reason: the field cannot be changed in place
  help: Undo the change, or apply it with -replace=ADDRESS.

# --- Already exists

- cause: exists
  any:
    - '[a-z0-9.] "[^" ]+" already exists'
    - cannot create resource that already exists
    - cannot re-?use a name that is still in use
    - already exists - to be managed via
    - (cluster|nodegroup) already exists with name
    - addon already exists
    - fargate profile already exists
    - the specified access entry resource is already in use
    - 'Error 409: Already exists'
    - a cluster with this name already exists
    - path is already in use at
    - the specified log group already exists
    - 'resource - \S+/nodePools/\S+ - already exists'
  reason: the object exists, but the state does not have it

# --- A retry may help

- cause: stale_plan
  summary: saved plan is stale
  reason: the state changed after the plan was made
  help: Plan again.
- cause: locked
  summary: error (acquiring the state lock|locking state)
  any: [lock info, already locked]
  reason: another run holds the state lock
  help: Wait for that run to end.
- cause: crash
  any:
    - '^plugin did not respond'
    - '^request cancelled$'
    - plugin crashed
    - '(^| )panic: '
    - 'code = Unavailable desc = (transport is closing|error reading from server|connection error.{0,80}dial unix)'
  attempts: 2
  reason: a provider crashed
  help: This is a bug in the provider. Try another version of it, and report the panic to its maintainers.

- cause: transient
  all: [failed calling webhook, context deadline exceeded]
  attempts: 3
  reason: an admission webhook timed out
  help: Check that the control plane can reach the webhook's port on the nodes.
- cause: transient
  all: [failed calling webhook]
  any: [no endpoints available for service, connection refused, 'x509: ']
  lacks: webhook
  reason: an admission webhook is not ready yet
  help: Check that the webhook's pods are running.
- cause: transient
  any: ['etcdserver: (leader changed|request timed out)']
  reason: the cluster's etcd was busy
- cause: transient
  any: ['the configmap "aws-auth" does not exist']
  reason: EKS has not created aws-auth yet
  help: EKS creates it only for managed node groups and Fargate profiles.
- cause: transient
  any:
    - 'an error on the server \(""\) has prevented the request'
    - the server is currently unable to handle the request
    - the server has received too many requests
    - the database system is starting up
  lacks: answer
  reason: the server is not ready yet
- cause: transient
  any: [the object has been modified; please apply your changes]
  reason: something else changed the object at the same time
- cause: transient
  any: ['getting credentials: exec: executable \S+ failed with exit code']
  attempts: 2
  reason: the provider's credential command failed
  help: Run the command in the exec block yourself to see its error.
- cause: transient
  any: [ServicePrincipalNotFound, the credentials in ServicePrincipalProfile were invalid]
  reason: a new service principal has not reached Azure yet
- cause: transient
  any:
    - 'another operation \(.{0,300}is in progress'
    - another agentpool operation
    - please wait and try again once it is done
    - cluster is currently being created, deleted, updated or repaired
    - cluster is running incompatible operation
    - 'currently has (an )?update.{0,200}in progress'
    - '\b(Another)?operationInProgress\b'
    - '\bresourceNotReady\b'
    - '\bEtagMismatch\b'
    - "there(.s| is) an in.progress .{0,80}operation"
  reason: another operation on it is in progress
- cause: transient
  any:
    - ResourcesOverConstrained
    - AKSCapacityError
    - AksCapacityHeavyUsage
    - does not have enough resources available to fulfill
  reason: the cloud has no capacity there at the moment
  help: A shortage may last for days. Try another zone, region or machine size.
- cause: transient
  any: [AKS encountered an internal error, '\bRetryableError\b', '\b500 Server Error']
  reason: the cloud had an internal error
- cause: transient
  any:
    - IamThrottling
    - ThrottlingException
    - RequestLimitExceeded
    - '\bRate exceeded'
    - 'quota exceeded for quota metric.{0,400}per minute'
    - '\b429 Too Many Requests'
    - '(status ?code|status|\bhttp|\bcode|\berror|response)[ :="]{1,3}429\b'
    - '\b(GET|POST|PUT|PATCH|DELETE) https?://\S+: 429\b'
  reason: the API is limiting requests
  help: A lower -parallelism sends fewer at once.
- cause: transient
  any:
    - '\b(502 Bad Gateway|503 Service (Temporarily )?Unavailable|504 Gateway Time-?out)'
    - '(status ?code|status|\bhttp|\bcode|\berror|response)[ :="]{1,3}50[234]\b'
    - '\b(GET|POST|PUT|PATCH|DELETE) https?://\S+: 50[234]\b'
  lacks: answer
  reason: the service is unavailable
- cause: transient
  any: [DependencyViolation, can not delete VPC with members]
  attempts: 3
  lacks: empty_network
  reason: something still uses the network
  help: >-
    The cluster's controllers probably left load balancers, network interfaces, security groups or nodes
    behind. Delete those in the cloud, then run the command again.
- cause: transient
  any: [connection reset by peer, TLS handshake timeout, 'http2: client connection lost']
  lacks: answer
  reason: the connection was dropped

- cause: unauthorized
  any:
    - '(^|: )unauthorized\.?$'
    - the server has asked for the client to provide credentials
    - credentials configured in the provider block are not accepted by the API server
    - you must be logged in to the server
  unless: ['(?<![\w-])401(?![\w-])']  # a cloud's or a registry's refusal, which a new plan does not cure
  lacks: access
  reason: the cluster did not accept the token
  help: &expiry Tokens expire, often after 15 minutes. An exec block in the provider fetches a new one when needed.
- cause: unauthorized
  summary: the cluster does not confirm a deletion  # tfstage's own, most often for an expired token
  reason: the cluster did not accept the token
  help: *expiry
- cause: connection
  any: [password authentication failed for user, no pg_hba.conf entry for host, 'Error 1045\b.{0,20}Access denied for user',
        'mssql: login error', is not allowed to access the server]
  lacks: access
  reason: the database did not let the provider in
  help: Check the provider's user and password, and that the database's firewall lets this machine in.
- cause: connection
  all: ['(locate|download) chart|chart repository', '\bdial tcp\b']
  reason: the chart's repository did not answer
  help: Check the release's `repository`, and that this machine can reach it.
- cause: connection
  any:
    - '\bdial tcp (?P<name>\S+:\d+): .{0,300}(refused|i/o timeout|no route to host|network is unreachable|timed out)'
    - '\bdial tcp\b.{0,300}(refused|i/o timeout|no such host|no route to host|network is unreachable|timed out|misbehaving)'
    - ':443: i/o timeout'
    - '\b(Get|Post|Put|Patch|Delete) "https?://[^"]+": (context deadline exceeded|(unexpected )?EOF|net/http: request canceled)'
  lacks: answer
  reason: the server did not answer
  help: Check that it is running, and that this machine can reach it.
- cause: connection
  any: ['is forbidden: User "']
  lacks: access
  reason: access to the cluster has not taken effect yet
  help: If it lasts, check which identity the provider uses, and that identity's access entry or role binding.

# --- Last, because the rules above know better where there is more text

- cause: permanent
  any: [context deadline exceeded, timed out waiting for the condition]
  reason: the provider gave up waiting
  help: >-
    For a Helm release, its pods never became ready: see `kubectl get events --context CONTEXT -A`. For a
    namespace that is being deleted, look for a finalizer that no controller removes.

# --- Most often a mistake, and so never retried, unless a change of this very run provides what is missing

- cause: unknown
  any: ['namespaces "(?P<name>[^"]+)" not found']
  lacks: namespace
  reason: its namespace does not exist
- cause: unknown
  any:
    - 'unable to locate chart (?P<name>.+?): '
    - 'no file exists at "(?P<name>[^"]+)"'
    - '\b(open|stat) (?P<name>[^:]+): no such file or directory'
    - Chart.yaml file is missing
    - planned version is different from configured version
  lacks: file
  reason: a file is not there
- cause: unknown
  summary: >-
    invalid (index|function argument|template interpolation value)|error in function call|attempt to .* null value|iteration over null
  lacks: value
  reason: a value is not there
