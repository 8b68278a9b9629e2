# Sample diagnostics by cause, as "summary" or "summary // detail". They are written around the strings
# in public error reports, and are model-labelled.
state_not_saved:
  - "Failed to save state // Error saving state: failed to upload state: ExpiredToken"
  - "Failed to persist state to backend // HTTP error: 503 Service Unavailable"
  - "The engine exited with code 1 // Releasing state lock. Failed to persist state: 503 Service Unavailable"
action:
  - "Error when invoking action // 503 Service Unavailable"
  - "An action did not finish // action.local_command.notify"
uninitialized:
  - "Module not installed // This module is not yet installed."
  - "Inconsistent dependency lock file // To make the initial dependency selections, run: tofu init"
condition:
  - "Instance cannot be destroyed // Resource a.b has lifecycle.prevent_destroy set"
  - "Resource precondition failed // no matches for kind, or 503 Service Unavailable"
  - "Resource postcondition failed // not healthy"
  - "Module output value precondition failed // x"
  - "Invalid value for variable // the name already exists"
invalid_move:
  - "Moved object still exists // This statement declares a move from terraform_data.old, but that resource is still declared at main.tf:1,1."
  - "Ambiguous move statements"
unconfigured:
  - 'Get "http://localhost/api/v1/namespaces/shop": dial tcp [::1]:80: connect: connection refused'
  - 'Get "http://localhost/": dial tcp 127.0.0.1:80: connect: connection refused'
  - "Kubernetes cluster unreachable: invalid configuration: no configuration has been provided, try setting"
  - "Failed to construct REST client // cannot create REST client: no client config"
  - "Invalid attribute in provider configuration // 'config_path' refers to an invalid path: \"./k\""
  - "error detecting capabilities: dial tcp 127.0.0.1:5432: connect: connection refused"
  - "error detecting capabilities: dial tcp :5432: connect: connection refused"
  - "no vault token found"
  - "failed to configure Vault address"
  - "Provider configuration is incomplete // The provider was unable to work with this resource"
  - "Invalid provider configuration // The configuration for provider[\"x\"] depends on values that cannot be determined until apply."
unknown_keys:
  - "Condition must be known // The condition expression resulted in an unknown value"
  - 'Invalid count argument // The "count" value depends on resource attributes that cannot be determined until apply, so OpenTofu cannot predict'
  - "Invalid for_each argument // The \"for_each\" map includes keys derived from resource attributes that cannot be\n  determined until apply"
  - 'Invalid import id argument // The import block "id" argument depends on resource attributes that cannot be determined until apply'
  - "Import block 'to' address contains an invalid key // It depends on values that cannot be determined until apply"
missing_crd:
  - "Manifest configuration incompatible with resource schema // Detailed descriptions of errors will follow below."
  - 'API did not recognize GroupVersionKind from manifest (CRD may not be installed) // no matches for kind "Widget" in group "example.com"'
  - "resource [example.com/v1/Widget] isn't valid for cluster, check the APIVersion and Kind fields are valid"
exists:
  - "creating CloudWatch Logs Log Group (/aws/eks/a/cluster): ResourceAlreadyExistsException: The specified log group already exists"
  - "resource - projects/p/locations/l/clusters/c/nodePools/n - already exists"
  - 'configmaps "aws-auth" already exists'
  - 'Failed to create deployment: deployments.apps "web" already exists'
  - 'Cannot create resource that already exists // resource "shop/w" already exists'
  - "installation failed // cannot re-use a name that is still in use"
  - 'A resource with the ID "/subscriptions/s/x" already exists - to be managed via Terraform this resource needs to be imported'
  - "creating EKS Cluster (a): StatusCode: 409, ResourceInUseException: Cluster already exists with name: a"
  - "ResourceInUseException: The specified access entry resource is already in use on this cluster."
  - "googleapi: Error 409: Already exists: projects/p/locations/l/clusters/n., alreadyExists"
  - "Error creating Kubernetes cluster: POST http://127.0.0.1:4290/v2/kubernetes/clusters: 422 a cluster with this name already exists"
  - 'error creating role app: pq: role "app" already exists'
  - "error writing to Vault // Code: 400. Errors: * path is already in use at kv/"
unauthorized:
  - "Unauthorized"
  - "Failed to update Config Map: Unauthorized"
  - "Kubernetes cluster unreachable: the server has asked for the client to provide credentials"
  - "Invalid credentials // The credentials configured in the provider block are not accepted by the API server. Error: Unauthorized Set TF_LOG=debug"
connection:
  - "Error locating chart // Unable to locate chart web: dial tcp: lookup charts.example: no such host"
  - 'Error connecting to PostgreSQL server db (scheme: postgres): pq: password authentication failed for user "admin"'
  - 'Get "https://127.0.0.1:8043/api/v1/namespaces/a": dial tcp 127.0.0.1:8043: connect: connection refused'
  - 'Post "https://a.example/api": dial tcp 10.0.0.1:443: i/o timeout'
  - 'Kubernetes cluster unreachable: Get "https://a.example/version": dial tcp: lookup a.example: no such host'
  - 'Get "https://a.example/version": context deadline exceeded'
  - "dial tcp 127.0.0.1:54321: connect: connection refused"
  - 'namespaces is forbidden: User "arn:aws:sts::1:assumed-role/ci" cannot create resource "namespaces"'
  - 'API did not recognize GroupVersionKind from manifest (CRD may not be installed) // dial tcp 10.0.0.1:443: i/o timeout'
transient:
  - "unexpected status 412 (412 Precondition Failed) with error: EtagMismatch: Operation is not allowed"
  - "OperationNotAllowed: Operation is not allowed because there's an in progress update managed cluster operation (operation ID: 1) on the managed cluster"
  - "Error creating Kubernetes cluster: POST http://127.0.0.1:41234/v2/kubernetes/clusters: 503 Service Unavailable"
  - 'GET https://api.example/v2/x: 429 (request "a") Too many requests'
  - "operation error EKS: DescribeCluster, https response error StatusCode: 502, RequestID: a"
  - "googleapi: Error 503: Backend Error"
  - "unexpected status 504 (504 Gateway Timeout)"
  - 'StatusCode=429 -- Original Error: Code="RetryableError"'
  - 'object is being deleted: namespaces "shop" already exists'
  - 'secrets "a" is forbidden: unable to create new content in namespace shop because it is being terminated'
  - 'failed calling webhook "a.b": no endpoints available for service "hook"'
  - 'failed calling webhook "a.b": Post "https://hook.svc:443/x": context deadline exceeded'
  - "etcdserver: leader changed"
  - 'The ConfigMap "aws-auth" does not exist'
  - 'an error on the server ("") has prevented the request from succeeding'
  - "the object has been modified; please apply your changes to the latest version"
  - "getting credentials: exec: executable aws failed with exit code 255"
  - 'Code="ServicePrincipalNotFound"'
  - 'Code="OperationNotAllowed" Message="Another operation (a - Updating) is in progress"'
  - "ResourceInUseException: cluster a currently has update 1 in progress"
  - 'Code="AKSCapacityError"'
  - "AKS encountered an internal error while attempting the requested Creating operation"
  - "googleapi: Error 403: Quota exceeded for quota metric 'Queries' and limit 'Queries per minute', QuotaExceeded"
  - "deleting EC2 Subnet (a): DependencyViolation: The subnet has dependencies"
  - "net/http: TLS handshake timeout"
crash:
  - "Plugin did not respond // The plugin encountered an error, and failed to respond to the call."
  - "Request cancelled // The plugin.(*GRPCProvider).ApplyResourceChange request was cancelled."
locked:
  - "Error acquiring the state lock // Error message: resource temporarily unavailable\nLock Info:\n  ID: 1"
  - "Error acquiring the state lock // Error message: HTTP remote state already locked: ID=1"
stale_plan:
  - "Saved plan is stale // The given plan file can no longer be applied"
permanent:
  - 'Provider configuration not present // its original provider configuration at module.a.provider["a/b"] is required'
  - 'Backend initialization required: please run "terraform init" // Reason: Backend configuration block has changed'
  - "Error making API request. // URL: GET https://v/v1/sys/mounts Code: 503. Errors: * Vault is sealed"
  - 'cannot destroy cluster without setting deletion_policy="DELETE" and running `terraform apply`'
  - "Cannot delete cluster // Delete protection is enabled for cluster 'a'"
  - "Cycle: a.b, c.d"
  - "Moved resource instances excluded by targeting"
  - "Error releasing the state lock // 503 Service Unavailable"
  - "StatusCode: 403, api error ExpiredToken: The security token included in the request is expired"
  - "UnsupportedAvailabilityZoneException: us-east-1e does not currently have sufficient capacity. Retry"
  - "NodeCreationFailure: Instances failed to join the kubernetes cluster"
  - "timeout while waiting for state to become 'ACTIVE' (last state: 'DEGRADED', timeout: 20m0s)"
  - 'StatusCode=429 Code="OperationNotAllowed" Message="Operation results in exceeding quota limits of Core"'
  - 'Code="PropertyChangeNotAllowed"'
  - 'Code="CreateVMSSAgentPoolFailed" Unable to establish connection from agents. AKS encountered an internal error'
  - "The `pod_cidr` field in the `network_profile` block can not be specified when `network_plugin` is set to `azure`"
  - "Cannot destroy cluster because deletion_protection is set to true."
  - "POST http://127.0.0.1:5030/v2/kubernetes/clusters: 422 invalid version slug"
  - "another operation (install/upgrade/rollback) is in progress"
  - 'a resource that already exists: ConfigMap "a" exists and cannot be imported into the current release: invalid ownership metadata'
  - "There was a field manager conflict when trying to apply the manifest"
  - "Kubernetes cluster unreachable: getting credentials: exec: executable aws not found"
  - "x509: certificate signed by unknown authority"
  - 'secrets is forbidden: User "system:serviceaccount:ci:default" cannot list'
  - "URL: GET https://v.example/v1/auth/token/lookup-self Code: 403. Errors: * permission denied"
  - 'admission webhook "a.b" denied the request: no'
  - "spec.selector: field is immutable"
  - "installation failed // context deadline exceeded"
unknown:
  - 'Dry-run failed for non-structured resource // namespaces "shop" not found'
  - 'Error locating chart // Unable to locate chart ./site: path "./site" not found'
  - "Invalid index // The given key does not identify an element in this collection value."
  - "local-exec provisioner error // Error running command 'x': exit status 1. Output: Failed to save state"
  - "local-exec provisioner error // Output: run terraform init"
  - "External Program Execution Failed // Error Message: 503 Service Unavailable; failed to persist state"
  - 'External Program Execution Failed // Error Message: Get "http://localhost/api/v1": no matches for kind'
  - 'Unexpected External Program Results // namespaces "a" already exists'
  - "Command Execution Failed // Command Error: connection reset by peer"
  - "creating the bucket: failed to save state of the upload"
  - "Error creating Kubernetes cluster: provisioning failed: Internal Server Error, please try again"
  - 'local-exec provisioner error // Output: namespaces "a" already exists; 503 Service Unavailable'
  - 'Invalid for_each argument // The given "for_each" argument value is unsuitable'
  - "Error acquiring the state lock // AccessDenied"
  - "could not login to OCI registry: 401: unauthorized"
  - "UnauthorizedOperation: You are not authorized to perform this operation"
  - 'Unsupported argument // An argument named "port_503" is not expected on line 429.'
  - "Error 409, 400, 403: OperationNotAllowed ResourceInUseException, already exists, connection refused"
  - "Kubernetes cluster unreachable // capacity, quota, retry, in progress"
