apiVersion: v2
name: empty
version: 0.1.0
