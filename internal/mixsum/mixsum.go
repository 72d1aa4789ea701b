// Package mixsum holds the inner loops of a mixture likelihood whose components
// are log-linear in three counts and an exposure.
//
// Every slice has a length that is a positive multiple of [Lanes], and a matrix
// is its rows laid end to end.
package mixsum

import "math"

// Lanes is the number of components in a vector.
const Lanes = 4

// expFloor is where [Exp] flushes to 0, early enough to keep what is computed
// from its results clear of the slow subnormal numbers.
const expFloor = -400

// Log1p sets logs to ln(1 + ρx) and slopes to its derivative by x, for finite
// ρx ≥ 0. The error of a logarithm is absolute, about 1e-16, where ρx is small.
func Log1p(logs, slopes, x []float64, rho float64) {
	log1p(logs[:len(x)], slopes[:len(x)], x, rho)
}

// Score sets dst to c₀·row₀ + c₁·row₁ + c₂·row₂ + row₃ − c₃·cost, for the four
// rows of table and the coefficients c. It returns the largest element.
func Score(dst, table, cost []float64, coef *[4]float64) float64 {
	return score(dst, table[:4*len(dst)], cost[:len(dst)], coef)
}

// Exp replaces x by exp(x − shift) and returns the sum. No element may exceed
// shift.
func Exp(x []float64, shift float64) float64 { return exp(x, shift, expFloor) }

// Tally adds c₀·w, c₁·w, c₂·w, c₃·slope·w and w to the five rows of sums, where
// w = scale·z. It returns the sum of cost·w.
func Tally(sums, z, cost, slope []float64, coef *[4]float64, scale float64) float64 {
	return tally(sums[:5*len(z)], z, cost[:len(z)], slope[:len(z)], coef, scale)
}

func log1pPortable(logs, slopes, x []float64, rho float64) {
	for i, v := range x {
		y := 1 + rho*v
		logs[i], slopes[i] = math.Log(y), rho/y
	}
}

func scorePortable(dst, table, cost []float64, coef *[4]float64) float64 {
	n, top := len(dst), math.Inf(-1)
	r0, r1, r2, r3 := table[:n], table[n:][:n], table[2*n:][:n], table[3*n:][:n]
	for i := range dst {
		dst[i] = coef[0]*r0[i] + coef[1]*r1[i] + coef[2]*r2[i] + r3[i] - coef[3]*cost[i]
		if dst[i] > top {
			top = dst[i]
		}
	}
	return top
}

func expPortable(x []float64, shift, floor float64) (sum float64) {
	for i, v := range x {
		x[i] = 0
		if v -= shift; v >= floor {
			x[i] = math.Exp(v)
			sum += x[i]
		}
	}
	return sum
}

func tallyPortable(sums, z, cost, slope []float64, coef *[4]float64, scale float64) (total float64) {
	n := len(z)
	r0, r1, r2, r3, r4 := sums[:n], sums[n:][:n], sums[2*n:][:n], sums[3*n:][:n], sums[4*n:][:n]
	for i, v := range z {
		w := scale * v
		r0[i] += coef[0] * w
		r1[i] += coef[1] * w
		r2[i] += coef[2] * w
		r3[i] += coef[3] * slope[i] * w
		r4[i] += w
		total += cost[i] * w
	}
	return total
}
