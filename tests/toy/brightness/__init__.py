"""Mean brightness by class: the smallest whole analysis."""
