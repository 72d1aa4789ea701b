package dense

import "math"

// AddExpIntegral adds x_kl·J_kl to each entry of the square matrix dst, where
// J_kl is the integral of exp(values_k·u + values_l·(t-u)) over u from 0 to t.
// There are at most 64 values, and none is positive. J is accurate however close
// two values are, and takes one exponential for each value, not for each pair.
func AddExpIntegral(dst, x, values []float64, t float64) {
	n := len(values)
	dst, x = dst[:n*n], x[:n*n]
	var halves [64]float64
	half := halves[:n]
	for k, v := range values {
		half[k] = math.Exp(v * t / 2)
	}
	for k := addExpIntegralBlock(dst, x, values, half, t); k < n; k++ {
		vk, hk := values[k], half[k]
		for l, vl := range values[:k] {
			gap, hl := vk-vl, half[l]
			var j float64
			if z := (gap * t) * (gap * t); z < 0.25 {
				// The difference below would cancel: expand sinh(y)/y at y = gap·t/2.
				j = t * hk * hl * (1 + z*(1.0/24) + z*z*(1.0/1920+z*(1.0/322560)+z*z*(1.0/92897280+z*(1.0/40874803200))))
			} else {
				j = (hk*hk - hl*hl) / gap
			}
			dst[k*n+l] += j * x[k*n+l]
			dst[l*n+k] += j * x[l*n+k]
		}
		dst[k*n+k] += t * hk * hk * x[k*n+k]
	}
}
