package em

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/ramus-phylo/ramus/ctmc"
	"github.com/ramus-phylo/ramus/internal/testenv"
	"github.com/ramus-phylo/ramus/seq"
	"github.com/ramus-phylo/ramus/tkf"
)

func certain[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// drawPairs leaves out no pair, since that would bias the lengths.
func drawPairs(m tkf.Process, n int) []tkf.Pair {
	rng, pairs := rand.New(rand.NewPCG(1, 2)), make([]tkf.Pair, n)
	for i := range pairs {
		var err error
		if pairs[i], _, err = m.SimulatePair(rng, 0.2+0.2*float64(i%2)); err != nil {
			panic(err)
		}
	}
	return pairs
}

// slowAndFast returns a slow matrix that is rich in A and T, and a fast one that
// is rich in C and G.
func slowAndFast() []*ctmc.Model {
	return []*ctmc.Model{
		certain(certain(ctmc.HKY85(1, []float64{0.45, 0.05, 0.05, 0.45})).Scaled(0.3)),
		certain(ctmc.HKY85(1, []float64{0.05, 0.45, 0.45, 0.05})),
	}
}

func twoDomains() *tkf.MixDom {
	return certain(tkf.NewMixDom(tkf.MixDomParams{Lambda: 0.06, Mu: 0.1, Classes: slowAndFast(), Domains: []tkf.Domain{
		{Weight: 0.6, Lambda: 0.085, Mu: 0.1, Fragments: []tkf.Fragment{{Weight: 1, Next: []float64{0.6}, Classes: []float64{1, 0}}}},
		{Weight: 0.4, Lambda: 0.45, Mu: 0.5, Fragments: []tkf.Fragment{{Weight: 1, Next: []float64{0.3}, Classes: []float64{0, 1}}}},
	}}))
}

func plainStart() *tkf.Model {
	return certain(tkf.New(ctmc.JC69(seq.DNA), tkf.RatesForLength(0.2, 0.5, 20)))
}

func totalScore(t *testing.T, m tkf.Process, pairs []tkf.Pair) float64 {
	return floats.Sum(certain(Score(t.Context(), m, pairs, ScoreOptions{FixTimes: true})))
}

func wantWithin(t *testing.T, what string, got, want, tol float64) {
	t.Helper()
	t.Logf("%s: %.4g for %.4g", what, got, want)
	if !(math.Abs(got-want) <= tol) {
		t.Errorf("%s is %v, want %v within %v", what, got, want, tol)
	}
}

// The rarer kind of indel happens about 400 times and is half hidden, so the
// rates have errors of up to 10%. The bounds are three standard errors.
func TestMixDomRecoversTwoDomains(t *testing.T) {
	testenv.Long(t) // package svi has a quick one
	truth := twoDomains()
	pairs := drawPairs(truth, 1200)
	start := certain(StartMixDom(plainStart(), MixDomSize{Domains: 2, Fragments: 1, Classes: 2}))
	fit := certain(FitMixDom(t.Context(), start, pairs, MixtureOptions{FixTimes: true}))
	// The priors cost a few nats, and 15 free parameters gain about 7.
	wantWithin(t, "the gain over the truth", fit.LogLikelihood-totalScore(t, truth, pairs), 0, 25)

	got := fit.Model.Params()
	slices.SortFunc(got.Domains, func(a, b tkf.Domain) int { return int(math.Copysign(1, a.Mu-b.Mu)) })
	for d, want := range truth.Params().Domains {
		domain, name := got.Domains[d], fmt.Sprint("domain ", d+1)
		wantWithin(t, name+" weight", domain.Weight, want.Weight, 0.1)
		wantWithin(t, name+" mu", domain.Mu, want.Mu, 0.3*want.Mu)
		wantWithin(t, name+" length", domain.MeanLength(), want.MeanLength(), 0.3*want.MeanLength())
		wantWithin(t, name+" r", domain.Fragments[0].Next[0], want.Fragments[0].Next[0], 0.1)
		freqA := 0.0
		for c, weight := range domain.Fragments[0].Classes {
			freqA += weight * got.Classes[c].Freq(0)
		}
		wantWithin(t, name+" frequency of A", freqA, slowAndFast()[d].Freq(0), 0.02)
	}
}

func TestMixtureRecoversTwoComponents(t *testing.T) {
	substs := slowAndFast()
	truth := certain(tkf.NewMixture([]float64{0.7, 0.3}, []*tkf.Model{
		certain(tkf.New(substs[0], tkf.RatesForLength(0.1, 0.6, 25))), certain(tkf.New(substs[1], tkf.RatesForLength(0.5, 0.3, 15))),
	}))
	pairs := drawPairs(truth, 1000)
	fit := certain(FitMixture(t.Context(), certain(StartMixture(plainStart(), 2)), pairs, MixtureOptions{FixTimes: true}))
	wantWithin(t, "the gain over the truth", fit.LogLikelihood-totalScore(t, truth, pairs), 0, 25)
	for k, c := range fit.Model.Components() {
		match := 0
		if c.Subst().Freq(0) < 0.25 {
			match = 1
		}
		want := truth.Components()[match]
		wantWithin(t, "weight", fit.Model.Weights()[k], truth.Weights()[match], 0.05)
		wantWithin(t, "mu", c.Rates().Mu, want.Rates().Mu, 0.25*want.Rates().Mu)
		wantWithin(t, "r", c.Rates().R, want.Rates().R, 0.1)
		wantWithin(t, "substitution rate", c.Subst().MeanRate(), want.Subst().MeanRate(), 0.2*want.Subst().MeanRate())
	}
}

// checkAscent takes a few plain steps of EM on both models. The driver reports
// only those that gain.
func checkAscent(t *testing.T, mixture *tkf.Mixture, mixDom *tkf.MixDom, known []tkf.Pair, opt MixtureOptions) (*tkf.Mixture, *tkf.MixDom) {
	t.Helper()
	const steps = 5
	gains := 0
	opt.Options = Options{MaxIter: steps, Tol: 1e-12, NoAcceleration: true, Progress: func(Step) { gains++ }}
	check := func(m tkf.Process, logLikelihood float64, pairs []tkf.Pair, err error) {
		t.Helper()
		if err != nil || gains != steps {
			t.Fatalf("%d of %d steps gained, with error %v", gains, steps, err)
		}
		if score := totalScore(t, m, pairs); !(math.Abs(score-logLikelihood) < 1e-8) {
			t.Errorf("%s scores %v, and its fit reported %v", m.Name(), score, logLikelihood)
		}
		gains = 0
	}
	pairs := slices.Clone(known)
	a, err := FitMixture(t.Context(), mixture, pairs, opt)
	check(a.Model, a.LogLikelihood, pairs, err)
	pairs = slices.Clone(known)
	b, err := FitMixDom(t.Context(), mixDom, pairs, opt)
	check(b.Model, b.LogLikelihood, pairs, err)
	return a.Model, b.Model
}

func TestMixedModelsAscendUnderEveryConstraint(t *testing.T) {
	codons := certain(seq.Codons(1))
	for name, c := range map[string]*Constraint{
		"default":          nil,
		"held":             {Exchange: FixedExchange, Freqs: FixedFreqs},
		"GTR":              {},
		"JC69":             {Exchange: EqualExchange, Freqs: FixedFreqs},
		"F81":              {Exchange: EqualExchange},
		"HKY85":            {Exchange: KappaExchange},
		"rates":            {Exchange: ScaledExchange, Freqs: FixedFreqs},
		"one rate":         {Exchange: ScaledExchange, Freqs: FixedFreqs, SharedExchange: true},
		"profiles":         {SharedExchange: true},
		"rates and blocks": {SharedExchange: true, ClassRates: true, FreqBlocks: []int{0, 1, 0}},
		"GY94":             {Exchange: CodonExchange, Freqs: F3x4Freqs},
	} {
		t.Run(name, func(t *testing.T) {
			from, pairs := plainStart(), drawPairs(twoDomains(), 8)
			if name == "GY94" {
				subst, _, _ := StartSubst(name, codons, nil)
				from = certain(tkf.New(subst, tkf.RatesForLength(0.2, 0.5, 10)))
				pairs = drawPairs(from, 3)
			}
			mixture, mixDom := certain(StartMixture(from, 3)), certain(StartMixDom(from, MixDomSize{Domains: 2, Classes: 3}))
			for _, fixTimes := range []bool{false, true} {
				_, m := checkAscent(t, mixture, mixDom, pairs, MixtureOptions{Constraint: c, FixTimes: fixTimes, SingleMStep: fixTimes})
				if classes := m.Params().Classes; c != nil && c.FreqBlocks != nil && !floats.EqualApprox(classes[0].Freqs(), classes[2].Freqs(), 1e-12) {
					t.Errorf("tied frequencies are %v and %v", classes[0].Freqs(), classes[2].Freqs())
				}
			}
		})
	}
}

// With no prior at all, nothing but the M-step's care holds a part without data.
func TestEmptyPartsStayFinite(t *testing.T) {
	start, zero := plainStart(), 0.0
	mixture := certain(tkf.NewMixture([]float64{0.5, 0.5, 0}, []*tkf.Model{start, start, start}))
	p := twoDomains().Params()
	p.Domains[0].Weight, p.Domains[1].Weight = 1, 0
	for _, opt := range []MixtureOptions{{}, {FixTimes: true, Pseudocount: &zero, IndelPrior: &IndelPrior{}, SubstPrior: &SubstPrior{}}} {
		a, b := checkAscent(t, mixture, certain(tkf.NewMixDom(p)), drawPairs(twoDomains(), 20), opt)
		if w := a.Weights(); w[2] != 0 || math.Abs(w[0]-w[1]) > 1e-12 || b.Params().Domains[1].Weight != 0 {
			t.Errorf("got weights %v and domains %+v", w, b.Params().Domains)
		}
	}
}

func TestMixDomIsAlikeOnAnyThreads(t *testing.T) {
	fit := func(threads int) float64 {
		opt := MixtureOptions{Options: Options{MaxIter: 4}, Threads: threads}
		return certain(FitMixDom(t.Context(), twoDomains(), withoutTimes(drawPairs(twoDomains(), 20)), opt)).Objective
	}
	if one, three := fit(1), fit(3); one != three {
		t.Errorf("one thread gave %v and three %v", one, three)
	}
}

func TestReadStart(t *testing.T) {
	var plain, sites strings.Builder
	substs := slowAndFast()
	classes := certain(ctmc.NewMixture(ctmc.Class{Model: substs[0], Rate: 1, Weight: 0.5}, ctmc.Class{Model: substs[1], Rate: 2, Weight: 0.5}))
	if tkf.WriteModel(&plain, plainStart()) != nil || ctmc.WriteMixture(&sites, classes) != nil {
		t.Fatal("cannot write the models")
	}
	withRates := func(rates string) *strings.Reader {
		return strings.NewReader(strings.Replace(sites.String(), `"substitution"`, `"indel": `+rates+`, "substitution"`, 1))
	}
	if m := certain(ReadStart(strings.NewReader(plain.String()))); m.Name() != "TKF92" {
		t.Errorf("a plain model became %s", m.Name())
	}
	m := certain(ReadStart(withRates(`{"lambda": 0.099, "mu": 0.1, "r": 0.5}`))).(*tkf.MixDom)
	p := m.Params()
	if len(p.Domains) != 3 || p.Domains[1].Mu != 0.1 || len(p.Classes) != 2 {
		t.Fatalf("got %+v", p)
	}
	wantWithin(t, "the second class's rate", p.Classes[1].MeanRate(), 2, 1e-12)
	wantWithin(t, "the mean length", m.MeanLength(), 198, 1e-6)
	for _, r := range []*strings.Reader{withRates(`{"lambda": 0.2, "mu": 0.1}`), strings.NewReader(sites.String()), strings.NewReader(">x\nACGT\n")} {
		if m, err := ReadStart(r); err == nil || m != nil {
			t.Errorf("got %v and %v", m, err)
		}
	}
}
