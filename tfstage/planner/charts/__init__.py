"""What a change of a Helm release does to the objects that its chart renders."""
