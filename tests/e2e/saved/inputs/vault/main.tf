output "password" {
  value     = "Zq7x"
  sensitive = true
}
