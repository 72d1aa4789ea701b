//go:build amd64 && !purego

package dense

import "golang.org/x/sys/cpu"

var hasAVX2 = cpu.X86.HasAVX2 && cpu.X86.HasFMA

func mul(dst, a, d, b []float64, m, k, n int) {
	switch vector := hasAVX2 && k > 0; {
	case vector && m >= 4 && n >= 4:
		mulStrips(dst, a, d, b, m, k, n)
	case vector && m == 1 && n >= 32 && d == nil:
		for j := 0; j < n; j += 32 {
			first := min(j, n-32)
			rowStrip32(&dst[first], &a[0], &b[first], k, n)
		}
	default:
		mulPortable(dst, a, d, b, m, k, n)
	}
}

func mulStrips(dst, a, d, b []float64, m, k, n int) {
	var diag *float64
	if d != nil {
		diag = &d[0]
	}
	for j := 0; j < n; {
		// A ragged last strip steps back and computes some columns again.
		width := min(12, (n-j+3)&^3, n&^3)
		j = min(j, n-width)
		switch width {
		case 12:
			strip12(&dst[j], &a[0], diag, &b[j], m, k, n)
		case 8:
			strip8(&dst[j], &a[0], diag, &b[j], m, k, n)
		default:
			strip4(&dst[j], &a[0], diag, &b[j], m, k, n)
		}
		j += width
	}
}

// addExpIntegralBlock does a leading square of AddExpIntegral and returns its size.
func addExpIntegralBlock(dst, x, values, half []float64, t float64) int {
	size := len(values) &^ 3
	if !hasAVX2 || size == 0 {
		return 0
	}
	expIntegral(&dst[0], &x[0], &values[0], &half[0], size, len(values), t)
	return size
}
