package em

import (
	"math"
	"testing"
)

// FuzzParseModel checks that any model string that is accepted gives a
// likelihood or an error.
func FuzzParseModel(f *testing.F) {
	for _, model := range []string{
		"GTR+FO+I+G4", " hky {2} + g {0.5}", "010020+F{.1,.2,.3,.4}+R2{.3,.2,.7,2}", "LG+F+C10+G1", "GY{.5,2}+F3X4ML", "GTR2+I{.1}", "a+b.dat+R3",
	} {
		f.Add(model)
	}
	f.Fuzz(func(t *testing.T, text string) {
		spec, err := ParseModel(text, ModelOptions{})
		if err != nil || max(spec.profiles, 1)*(spec.gamma+spec.freeRates) > 40 { // more only takes longer
			return
		}
		data := evolveAlignment(spec.matrix.Mixture(), "(a:0.2,b:0.4,c:0.3);", 10)
		fit, err := FitTree(t.Context(), data, TreeOptions{Model: spec, MaxIter: 3, Threads: 1})
		if err != nil {
			return
		}
		if lnL := fit.LogLikelihood; !(lnL < 1e-9) || math.IsInf(lnL, 0) {
			t.Fatalf("the log-likelihood is %g", lnL)
		}
	})
}
