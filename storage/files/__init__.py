"""Files and folders on a disk, on S3 or in a zip, and what can go wrong in reading them."""
