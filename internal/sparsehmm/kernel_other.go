//go:build !amd64 || purego

package sparsehmm

// vectorKernel is nil: this build has none.
var vectorKernel *kernel
