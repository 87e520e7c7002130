// Package cuda gives package gpu NVIDIA GPUs, from compute capability 7.5 and driver 450 up. Import it for that effect:
//
//	import _ "github.com/trackbeam/trackbeam/gpu/cuda"
//
// It is empty unless the program is built for Linux with the tag cuda, which needs cgo and the headers of CUDA 12. The
// script gpu/cuda/toolkit provides those. The program loads the driver only when it wants a GPU, so it starts anywhere.
package cuda
