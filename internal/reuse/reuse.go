// Package reuse resizes scratch slices, so that a warm worker does not allocate.
package reuse

import "slices"

// Sized returns s with length n and unspecified content.
func Sized[T any](s []T, n int) []T { return slices.Grow(s[:0], n)[:n] }

// Zeroed returns n zeros, in the memory of s if they fit.
func Zeroed[T any](s []T, n int) []T {
	s = Sized(s, n)
	clear(s)
	return s
}
