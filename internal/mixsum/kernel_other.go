//go:build !amd64 || purego

package mixsum

func log1p(logs, slopes, x []float64, rho float64) { log1pPortable(logs, slopes, x, rho) }

func score(dst, table, cost []float64, coef *[4]float64) float64 {
	return scorePortable(dst, table, cost, coef)
}

func exp(x []float64, shift, floor float64) float64 { return expPortable(x, shift, floor) }

func tally(sums, z, cost, slope []float64, coef *[4]float64, scale float64) float64 {
	return tallyPortable(sums, z, cost, slope, coef, scale)
}
