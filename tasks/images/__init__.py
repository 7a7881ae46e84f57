"""A study's images, from their files to the pixels that are analysed."""
