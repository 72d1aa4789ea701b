//go:build !amd64 || purego

package dense

func mul(dst, a, d, b []float64, m, k, n int) { mulPortable(dst, a, d, b, m, k, n) }

func addExpIntegralBlock(_, _, _, _ []float64, _ float64) int { return 0 }
