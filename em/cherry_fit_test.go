package em

import (
	"context"
	"errors"
	"math"
	"slices"
	"testing"

	"github.com/ramus-phylo/ramus/ctmc"
	"github.com/ramus-phylo/ramus/seq"
	"github.com/ramus-phylo/ramus/tkf"
)

// scoreTensor is the objective of Maraschino, written out with the transducer's
// and the pair HMM's own weights.
func scoreTensor(m *tkf.Model, c CherryTensor, conditional bool) (sum float64) {
	r := m.Rates()
	kappa := r.Lambda / r.Mu
	for bin, time := range c.Times {
		branch := certain(r.At(time))
		hmm, p := certain(branch.PairHMM()), m.Subst().Transition(nil, time)
		for from, row := range c.Transitions[bin] {
			for to, n := range row {
				sum += countTimesLog(n, hmm[from][to])
				if !conditional {
					continue
				}
				// Divide by the probability of the first row's length.
				switch goesOn := r.R + (1-r.R)*kappa; tkf.State(to) {
				case tkf.Match, tkf.Delete:
					sum -= n * math.Log(goesOn)
				case tkf.End:
					sum -= n * math.Log(kappa*(1-goesOn)/goesOn)
				}
			}
		}
		for a, freq := range m.Subst().Freqs() {
			if sum += countTimesLog(c.Inserts[bin*4+a], freq); conditional {
				freq = 1
			}
			sum += countTimesLog(c.Deletes[bin*4+a], freq)
			for b := range 4 {
				sum += countTimesLog(c.Matches[bin*16+a*4+b], freq*p[a*4+b])
			}
		}
	}
	return sum
}

func TestBothOptimizersReachTheMaximum(t *testing.T) {
	families, _ := evolveFamilies(40)
	counts := countDNA(t, CherrySettings{}, families...).CherryTensor
	for _, opt := range []MaraschinoOptions{{}, {Conditional: true}, {TKF91: true}, {TKF91: true, Conditional: true}, {Constraint: Constraint{Exchange: KappaExchange}}} {
		opt.IndelPrior, opt.SubstPrior, opt.Tol = &IndelPrior{}, &SubstPrior{}, 1e-7
		var reached []float64
		for _, opt.QuasiNewton = range []bool{false, true} {
			fit := certain(Maraschino(t.Context(), ctmc.JC69(seq.DNA), counts, opt))
			best, r := scoreTensor(fit.Model, counts, opt.Conditional), fit.Model.Rates()
			if reached = append(reached, best); !fit.Converged || math.Abs(best-fit.LogLikelihood) > 1e-6 || opt.TKF91 != (r.R == 0) {
				t.Errorf("%+v gave %+v, which scores %v", opt, fit, best)
			}
			for _, f := range []float64{0.99, 1.01} {
				for _, near := range []*tkf.Model{
					certain(tkf.New(certain(fit.Model.Subst().Scaled(f)), r)),
					certain(tkf.New(fit.Model.Subst(), tkf.Rates{Lambda: r.Lambda * f, Mu: r.Mu * f, R: r.R})),
					certain(tkf.New(fit.Model.Subst(), tkf.Rates{Lambda: r.Mu - (r.Mu-r.Lambda)*f, Mu: r.Mu, R: r.R})),
					certain(tkf.New(fit.Model.Subst(), tkf.Rates{Lambda: r.Lambda, Mu: r.Mu, R: r.R * f})),
				} {
					if gain := scoreTensor(near, counts, opt.Conditional) - best; gain > 1e-5 {
						t.Errorf("%+v: %+v is better than %+v by %v", opt, near.Rates(), r, gain)
					}
				}
			}
		}
		wantWithin(t, "quasi-Newton against EM", reached[1], reached[0], 1e-4)
	}
}

// The pairs hold about 2,700 indels and 30,000 changes. That makes the standard
// errors 2% for μ, 0.006 for r and 1.5% for κ, and the bounds are three of them.
func TestFitCherriesRecoversTheModel(t *testing.T) {
	families, shape := evolveFamilies(300)
	withTrees := slices.Clone(families)
	for i := range withTrees {
		withTrees[i].Tree = shape
	}
	check := func(name string, families []CherryFamily, settings CherrySettings) {
		t.Run(name, func(t *testing.T) {
			fit := certain(FitCherries(t.Context(), streamOf(families...), CherryOptions{Count: CountOptions{CherrySettings: settings}}))
			matrix, rates, s := fit.Single.Subst(), fit.Single.Rates(), fit.Single.Subst().Exchange()
			wantWithin(t, "μ", rates.Mu, 0.1, 0.006)
			wantWithin(t, "r", rates.R, 0.6, 0.018)
			wantWithin(t, "κ", 2*(s[1]+s[4])/(s[0]+s[2]+s[3]+s[5]), 4, 0.18)
			wantWithin(t, "π of A", matrix.Freq(0), 0.4, 0.006)
			wantWithin(t, "mean rate", matrix.MeanRate(), 1, 1e-12)
		})
	}
	check("trees", withTrees, CherrySettings{})
	check("ancestors on trees", withTrees, CherrySettings{Method: Ancestors})
	check("neighbors", families, CherrySettings{})
	check("ancestors", families, CherrySettings{Method: Ancestors})
	// The published rate classes always vary, and these columns do not.
	check("fastcherries", families, CherrySettings{Method: FastCherries, Rates: 1})
}

func TestHeldOutScorePrefersTheTruth(t *testing.T) {
	families, _ := evolveFamilies(30)
	truth, opt := cherryTruth(), CountOptions{CherrySettings: CherrySettings{Rates: 1}}
	score := func(m CherryModel) CherryScore { return certain(m.Test(t.Context(), streamOf(families...), opt)) }
	got := score(CherryModel{Single: truth})

	counts, best := countDNA(t, opt.CherrySettings, families...), math.Inf(-1)
	for by := 0.9; by < 1.1; by += 0.002 {
		best = max(best, scoreTensor(certain(slowedModel(truth, by)), counts.CherryTensor, false))
	}
	wantWithin(t, "the score", got.LogLikelihood, best, 0.01)
	if got.Start >= got.LogLikelihood || got.Pairs != counts.Totals().Pairs {
		t.Errorf("got %+v", got)
	}
	// A mixture of copies is the same model, however it is scored.
	half := ctmc.Class{Model: truth.Subst(), Rate: 1, Weight: 0.5}
	for _, same := range []CherryModel{
		{Single: truth, Sites: certain(ctmc.NewMixture(half, half))},
		{Single: truth, Mixture: certain(tkf.NewMixture([]float64{0.5, 0.5}, []*tkf.Model{truth, truth}))},
	} {
		wantWithin(t, "the score of copies", score(same).LogLikelihood, got.LogLikelihood, 1e-3)
	}
}

func TestFitCherriesOnNextToNothing(t *testing.T) {
	for _, opt := range []CherryOptions{{}, {Fit: MaraschinoOptions{Conditional: true, QuasiNewton: true}}, {Classes: 3, Starts: 1}, {Components: 3, Starts: 1}} {
		opt.Count.Alphabet = seq.DNA
		for _, f := range []CherryFamily{typedFamily("", "AAAA", "AAAC"), typedFamily("", "A-CGT", "AT-GA")} {
			fit, err := FitCherries(t.Context(), streamOf(f), opt)
			if err != nil || !(fit.LogLikelihood < 0) || math.IsInf(fit.LogLikelihood, 0) {
				t.Errorf("%v with %+v gave %v, error %v", f.Rows, opt, fit.LogLikelihood, err)
			}
		}
		_, err := FitCherries(t.Context(), streamOf(typedFamily("", "ACGT", "ACGT")), opt)
		wantMention(t, err, "no substitution")
	}
}

func TestFitCherriesErrors(t *testing.T) {
	family := typedFamily("", "ACGTACGT", "ACGTACGA")
	for phrase, opt := range map[string]CherryOptions{
		"not both":          {Classes: 2, Components: 2},
		"joint":             {Classes: 2, Fit: MaraschinoOptions{Conditional: true}},
		"1 to 128":          {Classes: 1000},
		"not be negative":   {Rounds: -1},
		"3 labels for 2":    {Classes: 2, Fit: MaraschinoOptions{Constraint: Constraint{FreqBlocks: []int{0, 0, 1}}}},
		"unknown method":    {Count: CountOptions{CherrySettings: CherrySettings{Method: "plums"}}},
		"65 rate classes":   {Count: CountOptions{CherrySettings: CherrySettings{Rates: 65}}},
		"model is for prot": {Count: CountOptions{CherrySettings: CherrySettings{Model: ctmc.LG()}, Alphabet: seq.DNA}},
	} {
		_, err := FitCherries(t.Context(), streamOf(family), opt)
		wantMention(t, err, phrase)
	}
	_, err := FitCherryCounts(t.Context(), countDNA(t, CherrySettings{}, family), CherryOptions{Classes: 2})
	wantMention(t, err, "need the alignments")

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if fit, err := FitCherries(ctx, streamOf(family), CherryOptions{}); !errors.Is(err, context.Canceled) || fit.Iterations != 0 {
		t.Errorf("a canceled fit gave %d iterations and %v", fit.Iterations, err)
	}
}
