# How to reach a stand-in cluster in each region of the mini cloud.
variable "endpoints" { type = map(string) }

variable "credentials" {
  type      = map(object({ token = string, authority = string }))
  sensitive = true
}
