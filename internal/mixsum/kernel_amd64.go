//go:build amd64 && !purego

package mixsum

import "golang.org/x/sys/cpu"

var hasAVX2 = cpu.X86.HasAVX2 && cpu.X86.HasFMA

// vector reports whether the assembly can run over x.
func vector(x []float64) bool { return hasAVX2 && len(x) > 0 && len(x)%Lanes == 0 }

func log1p(logs, slopes, x []float64, rho float64) {
	if vector(x) {
		log1pAVX2(logs, slopes, x, rho)
	} else {
		log1pPortable(logs, slopes, x, rho)
	}
}

func score(dst, table, cost []float64, coef *[4]float64) float64 {
	if vector(dst) {
		return scoreAVX2(dst, table, cost, coef)
	}
	return scorePortable(dst, table, cost, coef)
}

func exp(x []float64, shift, floor float64) float64 {
	if vector(x) {
		return expAVX2(x, shift, floor)
	}
	return expPortable(x, shift, floor)
}

func tally(sums, z, cost, slope []float64, coef *[4]float64, scale float64) float64 {
	if vector(z) {
		return tallyAVX2(sums, z, cost, slope, coef, scale)
	}
	return tallyPortable(sums, z, cost, slope, coef, scale)
}
