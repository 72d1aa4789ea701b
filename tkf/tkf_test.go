package tkf

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/diff/fd"
	"gonum.org/v1/gonum/floats"
	"pgregory.net/rapid"

	"github.com/ramus-phylo/ramus/ctmc"
	"github.com/ramus-phylo/ramus/seq"
	"github.com/ramus-phylo/ramus/tree"
)

func dnaModel(rates Rates) *Model {
	return must(New(must(ctmc.HKY85(3, []float64{0.3, 0.2, 0.15, 0.35})), rates))
}

func dnaPair(x, y string, t float64) Pair {
	return Pair{X: must(seq.DNA.Residues(x)), Y: must(seq.DNA.Residues(y)), Time: t}
}

// allPaths returns every alignment of sequences of the given lengths.
func allPaths(lx, ly int) []Path {
	if lx == 0 && ly == 0 {
		return []Path{nil}
	}
	var paths []Path
	extend := func(s State, lx, ly int) {
		if lx >= 0 && ly >= 0 {
			for _, p := range allPaths(lx, ly) {
				paths = append(paths, append(slices.Clone(p), s))
			}
		}
	}
	extend(Match, lx-1, ly-1)
	extend(Insert, lx, ly-1)
	extend(Delete, lx-1, ly)
	return paths
}

// sortGaps puts the gaps between each two matches in one standard order.
func sortGaps(p Path) string {
	runs := strings.Split(p.String(), "M")
	for k, run := range runs {
		runs[k] = strings.Repeat("I", strings.Count(run, "I")) + strings.Repeat("D", strings.Count(run, "D"))
	}
	return strings.Join(runs, "M")
}

func TestGapOrdersAreSummed(t *testing.T) {
	for _, r := range []float64{0, 0.6} {
		m, p := dnaModel(Rates{0.3, 0.4, r}), dnaPair("ACGT", "GATTA", 0.7)
		b := must(m.rates.At(p.Time))
		hmm, a := b.pairHMM(), NewAligner(m)
		sums := map[string]float64{}
		for _, path := range allPaths(len(p.X), len(p.Y)) {
			n := path.Transitions()
			sums[sortGaps(path)] += math.Exp(n.LogProb(&hmm))
		}
		total := 0.0
		for path, want := range sums {
			within(t, path, math.Exp(parsePath(path).logAnyGapOrder(&hmm)), want, 1e-12, 0)
			total += math.Exp(must(a.LogAligned(p, parsePath(path))))
		}
		within(t, "sum over alignments", math.Log(total), must(a.LogJoint(p)), 1e-13, 0)
	}
}

func TestAmbiguityCodesSumOverTheirStates(t *testing.T) {
	m, p := dnaModel(Rates{0.3, 0.4, 0.5}), dnaPair("ANRT", "YGNR", 0.4)
	a := NewAligner(m)
	var total float64
	var transitions Transitions
	matches, unmatched := make([]float64, 16), make([]float64, 4)
	letters := slices.Concat(p.X, p.Y)
	var resolve func(k int)
	resolve = func(k int) {
		if k == len(letters) {
			var c Counts
			prob := math.Exp(must(a.Expect(Pair{X: letters[:4], Y: letters[4:], Time: p.Time}, &c)))
			total += prob
			transitions.AddScaled(prob, &c.Transitions)
			floats.AddScaled(matches, prob, c.Matches)
			floats.AddScaled(unmatched, prob, c.Unmatched)
			return
		}
		code := letters[k]
		for s := range seq.Symbol(4) {
			if seq.DNA.States(code)>>s&1 == 1 {
				letters[k] = s
				resolve(k + 1)
			}
		}
		letters[k] = code
	}
	resolve(0)

	var got Counts
	within(t, "log joint", must(a.Expect(p, &got)), math.Log(total), 1e-13, 0)
	want := slices.Concat(flat(transitions), matches, unmatched)
	floats.Scale(1/total, want)
	allWithin(t, "counts", slices.Concat(flat(got.Transitions), got.Matches, got.Unmatched), want, 1e-12, 0)
}

func TestPairProperties(t *testing.T) {
	logUniform := func(t *rapid.T, name string, lo, hi float64) float64 {
		return math.Pow(10, rapid.Float64Range(lo, hi).Draw(t, name))
	}
	letters := rapid.StringOfN(rapid.RuneFrom([]rune("ACGTACGTNRY")), 0, 40, -1)
	rapid.Check(t, func(t *rapid.T) {
		mu := logUniform(t, "mu", -4, 1)
		rates := Rates{mu * (1 - logUniform(t, "1-kappa", -14, -0.01)), mu, rapid.SampledFrom([]float64{0, 0.5, 0.999}).Draw(t, "r")}
		a := NewAligner(dnaModel(rates))
		p := dnaPair(letters.Draw(t, "x"), letters.Draw(t, "y"), logUniform(t, "t", -60, 3))
		var c Counts
		joint := must(a.Expect(p, &c))
		n, b := &c.Transitions, must(rates.At(p.Time))
		s := b.Stats(n)
		_, best, err := a.Viterbi(p)
		if err != nil || best > joint+1e-9 {
			t.Fatalf("Viterbi gave %v, %v, with a total of %v", best, err, joint)
		}
		for what, v := range map[string][2]float64{
			"reversibility": {joint, must(a.LogJoint(Pair{X: p.Y, Y: p.X, Time: p.Time}))},
			"residues of x": {n.into(Match) + n.into(Delete), float64(len(p.X))},
			"residues of y": {n.into(Match) + n.into(Insert), float64(len(p.Y))},
			"flow":          {n.into(Insert), n.outOf(Insert)},
			"letters":       {2*floats.Sum(c.Matches) + floats.Sum(c.Unmatched), float64(len(p.X) + len(p.Y))},
			"fragments":     {s.Extensions + s.Fragments, n.into(Match) + n.into(Insert) + n.into(Delete)},
			"link time":     {s.LinkTime, math.Abs(s.LinkTime)},
		} {
			if !(math.Abs(v[0]-v[1]) <= 1e-9*(1+math.Abs(v[1]))) {
				t.Errorf("%s: %v and %v differ", what, v[0], v[1])
			}
		}
	})
}

func TestGradientMatchesFiniteDifferences(t *testing.T) {
	p, rates := dnaPair("ACGTTGCAAC", "ACGGCATTAC", 0.6), Rates{0.2, 0.3, 0.4}
	var c Counts
	must(NewAligner(dnaModel(rates)).Expect(p, &c))
	b := must(rates.At(p.Time))
	dLambda, dMu, dR := rates.Gradient(b.Stats(&c.Transitions))
	want := fd.Gradient(nil, func(x []float64) float64 {
		return must(NewAligner(dnaModel(Rates{x[0], x[1], x[2]})).LogJoint(p))
	}, []float64{rates.Lambda, rates.Mu, rates.R}, &fd.Settings{Formula: fd.Central, Step: 1e-6})
	allWithin(t, "gradient", []float64{dLambda, dMu, dR}, want, 1e-7, 0)
}

func TestTimeZero(t *testing.T) {
	for _, r := range []float64{0, 0.5} {
		m := dnaModel(Rates{0.09, 0.1, r})
		a, same := NewAligner(m), dnaPair("ACGTT", "ACNTT", 0)
		var c Counts
		within(t, "log joint", must(a.Expect(same, &c)), must(m.LogSinglet(same.X)), 1e-14, 0)
		within(t, "matches of G", c.Matches[2*4+2], 1, 1e-14, 0)
		b := must(m.rates.At(0))
		if s := b.Stats(&c.Transitions); s.Births != 0 || s.Deaths != 0 || s.LinkTime != 0 || !(s.Links >= 1) {
			t.Errorf("statistics are %+v", s)
		}
		differ := dnaPair("ACGTT", "ACTT", 0)
		if _, err := a.Expect(differ, &c); !errors.Is(err, ErrImpossible) {
			t.Errorf("different sequences gave error %v", err)
		}
		within(t, "log joint of different sequences", must(a.LogJoint(differ)), math.Inf(-1), 0, 0)
	}
}

// Below some time a gap's probability underflows, and then the pair is impossible.
func TestSubnormalTimes(t *testing.T) {
	m := dnaModel(Rates{0.09, 0.1, 0.5})
	for _, process := range []Process{m, dnaModel(Rates{0.09, 0.1, 0}), must(NewMixture(nil, []*Model{m, m}))} {
		for _, time := range []float64{5e-324, 1e-320, 1e-308, 1e-200} {
			a, same := process.NewScorer(), dnaPair("ACGTT", "ACGTT", time)
			within(t, fmt.Sprint(process.Name(), " at ", time), must(a.LogJoint(same)), must(process.LogSinglet(same.X)), 1e-13, 0)
			for _, y := range []string{"ACTT", "ACCTT", ""} {
				if got := must(a.LogJoint(dnaPair("ACGTT", y, time))); !(got < math.Log(time)) {
					t.Errorf("%s at %g gave %v for %q", process.Name(), time, got, y)
				}
			}
		}
	}
	if _, err := plainMixDom().NewScorer().LogJoint(dnaPair("ACGTT", "ACTT", 1e-320)); err == nil {
		t.Error("MixDom took a time at which its factors underflow")
	}
}

func TestPathWithAStrayState(t *testing.T) {
	for _, p := range []Path{{9}, {Match, End, Match}, {Start}} {
		if _, _, err := p.Rows(nil, nil); err == nil || p.Transitions() != (Transitions{}) {
			t.Errorf("%v gave %v and %v", p, p.Transitions(), err)
		}
	}
}

func TestFitTimeStopsAtItsBounds(t *testing.T) {
	a := NewAligner(dnaModel(Rates{0.09, 0.1, 0.5}))
	for _, c := range []struct {
		x, y string
		want float64
	}{
		{"ACGTTGCA", "ACGTTGCA", MinTime},
		{"", "", MinTime},
		{"ACGTTGCAACGTTGCA", "", MaxTime},
	} {
		if got, joint, err := a.FitTime(dnaPair(c.x, c.y, 0)); got != c.want || !(joint < 0) || err != nil {
			t.Errorf("%q and %q gave %v, %v, %v; want time %v", c.x, c.y, got, joint, err, c.want)
		}
	}
}

func TestBadInput(t *testing.T) {
	newModel := func(r Rates) error {
		_, err := New(ctmc.LG(), r)
		return err
	}
	score := func(m *Model, p Pair) error {
		_, err := NewAligner(m).LogJoint(p)
		return err
	}
	m := dnaModel(Rates{0.09, 0.1, 0.5})
	noT := must(New(must(ctmc.New(seq.DNA, nil, []float64{0.5, 0.25, 0.25, 0})), m.rates))
	_, shortPath := NewAligner(m).LogAligned(dnaPair("AC", "A", 1), Path{Match})
	_, _, huge := dnaModel(Rates{1 - 1e-12, 1, 0}).SimulatePair(nil, 1)
	_, noIndel := ReadModel(strings.NewReader(`{"format":"ramus-model","version":1}`))
	for want, err := range map[string]error{
		"must be below mu":              newModel(Rates{0.1, 0.1, 0}),
		"lambda 0 must be positive":     newModel(Rates{0, 0.1, 0}),
		"mu NaN":                        newModel(Rates{0.1, math.NaN(), 0}),
		"r 1 must be":                   newModel(Rates{0.1, 0.2, 1}),
		"time -1":                       score(m, dnaPair("A", "A", -1)),
		"time +Inf":                     score(m, dnaPair("A", "A", math.Inf(1))),
		"residue 1 is a gap":            score(m, Pair{X: []seq.Symbol{seq.Gap}}),
		"not of the dna alphabet":       score(m, Pair{Y: []seq.Symbol{500}}),
		"residue 2, T, has frequency 0": score(noT, dnaPair("AT", "A", 1)),
		`pair "big" and "small": lengths 50001 and 0`: score(m, Pair{X: make([]seq.Symbol, MaxLength+1), XName: "big", YName: "small"}),
		"aligns 1 and 1 residues, not 2 and 1":        shortPath,
		"limit of 1e+06 for simulation":               huge,
		`no "indel" part`:                             noIndel,
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got error %v, want one with %q", err, want)
		}
	}
}

// Simulation works on links and the pair HMM on residues, so they check each
// other. The tips of a tree must also make a pair at the sum of their times.
func TestSimulationFollowsThePairHMM(t *testing.T) {
	const draws, time = 20000, 0.9
	m, rng := dnaModel(Rates{0.5, 1, 0.3}), rand.New(rand.NewPCG(1, 2))
	ladder := must(tree.Parse("(((b:0.2):0.3):0.4,a:0);"))
	b := must(m.rates.At(time))
	hmm := b.pairHMM()
	seenPairs, seenTips := map[string]float64{}, map[string]float64{}
	for range draws {
		_, path, err := m.SimulatePair(rng, time)
		seenPairs[must(path, err).String()]++
		rows := must(must(m.SimulateTree(rng, ladder)).Tips().Encode(seq.DNA))
		seenTips[sortGaps(must(PathOf(rows[1], rows[0])))]++
	}
	check := func(what string, got, logProb float64) {
		if want := draws * math.Exp(logProb); math.Abs(got-want) > 4.5*math.Sqrt(want)+1 {
			t.Errorf("%s seen %v times, want about %.1f", what, got, want)
		}
	}
	for lengths := range 16 {
		for _, path := range allPaths(lengths/4, lengths%4) {
			n := path.Transitions()
			check("pair "+path.String(), seenPairs[path.String()], n.LogProb(&hmm))
			check("tips "+path.String(), seenTips[sortGaps(path)], path.logAnyGapOrder(&hmm))
		}
	}
}

func TestSamplesAgreeWithPosteriors(t *testing.T) {
	const draws = 4000
	a, p := NewAligner(dnaModel(Rates{0.19, 0.2, 0.5})), dnaPair(strings.Repeat("ACGGT", 9), strings.Repeat("AGTCG", 8), 1)
	var want Counts
	must(a.Expect(p, &want))
	var mean, squares Transitions
	for _, path := range must(a.Sample(rand.New(rand.NewPCG(3, 4)), p, draws)) {
		n := path.Transitions()
		mean.AddScaled(1.0/draws, &n)
		for from := range n {
			floats.Mul(n[from][:], n[from][:])
		}
		squares.AddScaled(1.0/draws, &n)
	}
	for k, got := range flat(mean) {
		standardError := math.Sqrt((flat(squares)[k] - got*got) / draws)
		if want := flat(want.Transitions)[k]; math.Abs(got-want) > 4*standardError+1e-12 {
			t.Errorf("mean count %d is %v, want %v", k, got, want)
		}
	}
}

func TestModelFile(t *testing.T) {
	m := must(ReadModel(bytes.NewReader(must(os.ReadFile("testdata/model-v1.json")))))
	want := dnaModel(Rates{0.0297, 0.03, 0.65})
	var file bytes.Buffer
	if err := WriteModel(&file, want); err != nil {
		t.Fatal(err)
	}
	if subst := must(ctmc.ReadModel(bytes.NewReader(file.Bytes()))); !slices.Equal(subst.Exchange(), want.subst.Exchange()) {
		t.Error("ctmc.ReadModel read another model")
	}
	p := dnaPair("ACGTTA", "ACTTG", 0.3)
	score := must(NewAligner(want).LogJoint(p))
	within(t, "stored sample", must(NewAligner(m).LogJoint(p)), score, 1e-14, 0)
	within(t, "round trip", must(NewAligner(must(ReadModel(&file))).LogJoint(p)), score, 0, 0)
}

// proteinPair returns related sequences of exactly n residues under LG.
func proteinPair(n int) (*Model, Pair) {
	m, rng := must(New(ctmc.LG(), RatesForLength(0.03, 0.65, 300))), rand.New(rand.NewPCG(5, 6))
	pair := Pair{Time: 1}
	for len(pair.X) < n || len(pair.Y) < n {
		p, _, _ := m.SimulatePair(rng, pair.Time)
		pair.X, pair.Y = append(pair.X, p.X...), append(pair.Y, p.Y...)
	}
	pair.X, pair.Y = pair.X[:n], pair.Y[:n]
	return m, pair
}

func TestWarmAlignerDoesNotAllocate(t *testing.T) {
	m, p := proteinPair(60)
	p.X[3] = seq.Protein.Unknown()
	bothKernels(t, "protein", m, func(t *testing.T, a *Aligner) {
		var c Counts
		if n := testing.AllocsPerRun(5, func() {
			must(a.LogJoint(p))
			must(a.Expect(p, &c))
			must(a.ImproveTime(&c, p.Time))
			_, _, _ = a.FitTime(p)
		}); n != 0 {
			t.Errorf("%v allocations a pair", n)
		}
	})
}

func benchmarkPairs(b *testing.B, lengths []int, run func(*Aligner, Pair, *Counts) (float64, error)) {
	b.Helper()
	for _, n := range lengths {
		m, p := proteinPair(n)
		for _, portable := range []bool{false, true} {
			b.Run(fmt.Sprintf("length=%d/portable=%v", n, portable), func(b *testing.B) {
				a, c := NewAligner(m), new(Counts)
				a.dp.Portable = portable
				must(run(a, p, c))
				b.ReportAllocs()
				for b.Loop() {
					must(run(a, p, c))
				}
				b.ReportMetric(float64(b.N*n*n)/1e6/b.Elapsed().Seconds(), "Mcells/s")
			})
		}
	}
}

func BenchmarkExpect(b *testing.B) { benchmarkPairs(b, []int{50, 300, 3000}, (*Aligner).Expect) }

func BenchmarkLogJoint(b *testing.B) {
	benchmarkPairs(b, []int{300}, func(a *Aligner, p Pair, _ *Counts) (float64, error) { return a.LogJoint(p) })
}
