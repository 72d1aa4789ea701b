//go:build amd64 && !purego

package dense

import "golang.org/x/sys/cpu"

var hasAVX2 = cpu.X86.HasAVX2 && cpu.X86.HasFMA

func mul(dst, a, d, b []float64, m, k, n int) {
	if !hasAVX2 || m < 4 || n < 4 || k == 0 {
		mulPortable(dst, a, d, b, m, k, n)
		return
	}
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
