"""Array files behind one interface: .npy, .npz, IDX, MATLAB, HDF5 and Zarr."""

from patchyard.storage.readers.arrays.base import FileArray
from patchyard.storage.readers.arrays.opening import choose_array, open_arrays

__all__ = ["FileArray", "choose_array", "open_arrays"]
