"""What the files and stages.yaml show, before any plan or state is read."""
