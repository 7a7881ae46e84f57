"""Noise, blur and other damage to images, at chosen levels."""
