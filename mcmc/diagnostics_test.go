package mcmc

import (
	"math"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/floats"
)

// autoregression has unit variance and the autocorrelation time (1+ρ)/(1−ρ).
func autoregression(seed uint64, length int, rho float64) []float64 {
	rng := rand.New(rand.NewPCG(seed, 1))
	values, x := make([]float64, length), rng.NormFloat64()
	for i := range values {
		x = rho*x + math.Sqrt(1-rho*rho)*rng.NormFloat64()
		values[i] = x
	}
	return values
}

func TestESSOfAutoregressions(t *testing.T) {
	const length = 100_000
	for _, rho := range []float64{0, 0.9, 0.995} { // the last needs the FFT
		time := (1 + rho) / (1 - rho)
		got, want := ESS(autoregression(1, length, rho), autoregression(2, length, rho)), 2*length/time
		// A sum over W lags has the relative error 2√(W/n), and W is about 3 times.
		if math.Abs(math.Log(got/want)) > 3*2*math.Sqrt(3/want) {
			t.Errorf("ρ = %g: ESS %.0f, want %.0f", rho, got, want)
		}
	}
}

func TestDiagnosticsSeeChainsThatDisagree(t *testing.T) {
	a := autoregression(1, 2000, 0)
	if got := RHat(a, autoregression(2, 2000, 0)); got >= MaxRHat {
		t.Errorf("like chains: R-hat %g", got)
	}
	shifted, wide, drifting := autoregression(2, 2000, 0), autoregression(3, 2000, 0), autoregression(4, 2000, 0)
	floats.AddConst(1, shifted)
	floats.Scale(3, wide)
	floats.Add(drifting, floats.Span(make([]float64, 2000), -2, 2))
	for name, b := range map[string][]float64{"shifted": shifted, "wide": wide, "drifting": drifting} {
		if got := RHat(a, b); got < 1.05 {
			t.Errorf("a %s chain: R-hat %g", name, got)
		}
	}
	if got := ESS(a, shifted); got > 10 {
		t.Errorf("a shifted chain: ESS %g", got)
	}
	if still := make([]float64, 100); ESS(still) != 0 || !math.IsInf(RHat(still, still), 1) {
		t.Errorf("a constant: ESS %g, R-hat %g", ESS(still), RHat(still, still))
	}
}
