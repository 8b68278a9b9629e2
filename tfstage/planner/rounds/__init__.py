"""The rules that observe a root: which plans to ask for, and the round that is made of them."""
