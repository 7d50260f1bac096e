"""How features move: their predictions."""
