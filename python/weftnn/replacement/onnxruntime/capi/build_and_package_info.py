"""By the package's name, programs tell a build for the CPU from one for a GPU."""

from weftnn._ort import environment

package_name = "onnxruntime"
__version__ = environment.VERSION
