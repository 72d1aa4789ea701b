package ctmc

import (
	"fmt"
	"math"

	"gonum.org/v1/gonum/mathext"
)

// Limits on rate classes. Below MinGammaShape all classes but the last are as
// good as invariant, and above MaxGammaShape all have nearly one rate.
const (
	MinGammaShape  = 0.02
	MaxGammaShape  = 1000.0
	MaxRateClasses = 64
)

// GammaRates cuts the gamma distribution of mean 1 and shape alpha into k
// slices of equal probability and returns the mean of each (Yang 1994). The
// smaller alpha is, the more the rates vary: their variance nears 1/alpha.
func GammaRates(alpha float64, k int) ([]float64, error) {
	if !(alpha >= MinGammaShape && alpha <= MaxGammaShape) {
		return nil, fmt.Errorf("ctmc: gamma shape %g is outside [%g, %g]", alpha, MinGammaShape, MaxGammaShape)
	}
	if k < 1 || k > MaxRateClasses {
		return nil, fmt.Errorf("ctmc: %d rate classes; there can be 1 to %d", k, MaxRateClasses)
	}
	rates := make([]float64, k)
	below := 0.0
	for i := range rates {
		upTo := 1.0
		if i < k-1 {
			upTo = mathext.GammaIncReg(alpha+1, gammaQuantile(alpha, float64(i+1)/float64(k)))
		}
		rates[i], below = float64(k)*(upTo-below), upTo
	}
	return rates, nil
}

// gammaQuantile solves I(alpha, x) = p to full relative precision, which
// gonum's inverse lacks at small shapes. The logarithm of I is concave in ln x,
// so Newton's method converges from anywhere.
func gammaQuantile(alpha, p float64) float64 {
	logGamma, _ := math.Lgamma(alpha)
	y := math.Log(alpha)
	for range 100 {
		x := math.Exp(y)
		mass := mathext.GammaIncReg(alpha, x)
		step := math.Log(p/mass) * mass / math.Exp(alpha*y-x-logGamma)
		y += step
		if math.Abs(step) < 1e-9 { // what is left is about its square
			break
		}
	}
	return math.Exp(y)
}
