package indel

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"gonum.org/v1/gonum/stat"
	"pgregory.net/rapid"

	"github.com/ramus-phylo/ramus/ctmc"
	"github.com/ramus-phylo/ramus/seq"
	"github.com/ramus-phylo/ramus/tkf"
	"github.com/ramus-phylo/ramus/tree"
)

// rowsOf names its rows a, b, c and so on.
func rowsOf(letters ...string) (rows []seq.Sequence) {
	for k, text := range letters {
		rows = append(rows, seq.Sequence{Name: string(rune('a' + k)), Letters: text})
	}
	return rows
}

func lettersOf(rows []seq.Sequence) (letters []string) {
	for _, row := range rows {
		letters = append(letters, row.Letters)
	}
	return letters
}

func wantSameResidues(t rapid.TB, rows []seq.Sequence, got AlignResult) {
	t.Helper()
	if err := got.Alignment.Validate(); err != nil || len(got.Confidence) != got.Alignment.Columns() {
		t.Fatalf("%v, with %d confidences for %d columns", err, len(got.Confidence), got.Alignment.Columns())
	}
	for k, row := range rows {
		if back := got.Alignment.Rows[k].Ungapped(); back != row.Ungapped() {
			t.Fatalf("%v came back as %v", row, back)
		}
	}
	for c, confidence := range got.Confidence {
		filled := slices.ContainsFunc(got.Alignment.Rows, func(row seq.Sequence) bool { return row.Letters[c] != '-' })
		if !filled || !(0 <= confidence && confidence <= 1) {
			t.Fatalf("column %d of %q has confidence %g", c, lettersOf(got.Alignment.Rows), confidence)
		}
	}
}

// partners returns for each residue of x the residue of y beside it, or -1.
func partners(x, y string) (of []int) {
	j := 0
	for c := range len(x) {
		if x[c] != '-' && y[c] != '-' {
			of = append(of, j)
		} else if x[c] != '-' {
			of = append(of, -1)
		}
		if y[c] != '-' {
			j++
		}
	}
	return of
}

// accuracy returns the share of a's claims that are true, where it claims a
// partner or a gap for each residue in each other row, and the share it expects.
func accuracy(a AlignResult, truth seq.Alignment) (share, expected float64) {
	var claims, residues float64
	for x, row := range a.Alignment.Rows {
		for y, other := range a.Alignment.Rows {
			want := partners(truth.Rows[x].Letters, truth.Rows[y].Letters)
			for i, j := range partners(row.Letters, other.Letters) {
				share, claims = share+indicator(x != y && j == want[i]), claims+indicator(x != y)
			}
		}
		for c, confidence := range a.Confidence {
			present := indicator(row.Letters[c] != '-')
			expected, residues = expected+present*confidence, residues+present
		}
	}
	return share / claims, expected / residues
}

func TestAlignKeepsEveryLetter(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rng := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		opt := AlignOptions{Method: []AlignMethod{AlignAccurate, AlignFSA}[rng.IntN(2)], Pairs: []AlignPairs{AutoPairs, AllPairs, SampledPairs}[rng.IntN(3)], Refine: rng.IntN(3) - 1, Alphabet: seq.Protein}
		letters := "ALKWwdXB-"
		if rng.IntN(3) == 0 {
			opt.Alphabet, letters = seq.DNA, "ACGTuaNR-"
		}
		rows := rowsOf("A")
		for k := range rng.IntN(12) {
			row := seq.Sequence{Name: fmt.Sprint(k), Description: "kept", Letters: rows[rng.IntN(len(rows))].Letters}
			for range rng.IntN(3) * rng.IntN(12) {
				at := rng.IntN(len(row.Letters) + 1)
				row.Letters = row.Letters[:at] + string(letters[rng.IntN(len(letters))]) + row.Letters[at:]
			}
			row.Letters = row.Letters[rng.IntN(min(len(row.Letters), 3)+1):]
			rows = append(rows, row)
		}
		wantSameResidues(t, rows, orPanic(Align(t.Context(), rows, opt)))
	})
}

func TestAlignRecoversSimulatedFamilies(t *testing.T) {
	rng := rand.New(rand.NewPCG(2, 2))
	h, m := familyOfLength(rng, joinAtRandom(rng, 6, 2, 0.1), 0.05, 100)
	mixture := orPanic(tkf.NewMixture([]float64{0.5, 0.5}, []*tkf.Model{m, orPanic(tkf.New(ctmc.WAG(), pfamRates))}))
	for _, model := range []tkf.Simulator{nil, m, mixture, withRateClasses(m)} {
		for _, method := range []AlignMethod{AlignAccurate, AlignFSA} {
			a := orPanic(Align(t.Context(), h.Tips().Rows, AlignOptions{Method: method, Model: model}))
			wantSameResidues(t, h.Tips().Rows, a)
			if share, _ := accuracy(a, h.Tips()); share < 0.93 || len(a.Strays) > 0 {
				t.Errorf("method %s under %v has %.3f right, and strays %v", method, model, share, a.Strays)
			}
		}
	}
}

// withRateClasses has invariant sites too.
func withRateClasses(m *tkf.Model) *tkf.SiteMixture {
	return orPanic(tkf.NewSiteMixture(orPanic(m.Sites().WithRates([]float64{0, 0.5, 2.5}, nil)), m.Rates()))
}

// Classes that are all alike must give the plain model's posteriors.
func TestSiteClassesAsProcess(t *testing.T) {
	plain := orPanic(tkf.New(ctmc.LG(), tkf.RatesForLength(0.1, 0.6, 40)))
	process := orPanic(asProcess(orPanic(tkf.NewSiteMixture(orPanic(plain.Sites().WithRates([]float64{1, 1}, []float64{0.3, 0.7})), plain.Rates()))))
	pair := tkf.Pair{X: orPanic(seq.Protein.Encode("MKWCHDEYGSNGFPRTW")), Y: orPanic(seq.Protein.Encode("RWCHEYFPKSWIN")), Time: 0.7}
	got, want := orPanic(process.NewScorer().Posteriors(pair, 0.01)), orPanic(plain.NewScorer().Posteriors(pair, 0.01))
	if diff := cmp.Diff(want, got, cmpopts.EquateApprox(0, 1e-6)); diff != "" || len(want) < len(pair.Y) {
		t.Errorf("%d posteriors: %s", len(want), diff)
	}
	// The two hide different things, so their EM steps differ, but not where they end.
	likeliest := func(m tkf.Process) float64 {
		time, _, err := m.NewScorer().FitTime(pair)
		return orPanic(time, err)
	}
	wantNear(t, "the time", likeliest(process), likeliest(plain), 1e-5)
}

func TestPairFreqsMatchSimulation(t *testing.T) {
	const n, time = 40_000, 0.5
	sites := orPanic(ctmc.NewMixture(
		ctmc.Class{Model: orPanic(ctmc.HKY85(4, []float64{0.6, 0.2, 0.1, 0.1})), Rate: 0.2, Weight: 0.3},
		ctmc.Class{Model: ctmc.JC69(seq.DNA), Rate: 2, Weight: 0.7}))
	tr := orPanic(tree.Parse(fmt.Sprintf("(a:0,b:%g);", time)))
	rows, seen := orPanic(sites.Simulate(rand.New(rand.NewPCG(5, 5)), tr, n)), make([]float64, 16)
	for i, a := range rows[tr.Tips()[0]] {
		seen[4*a+rows[tr.Tips()[1]][i]]++
	}
	freqs, joint := pairFreqs(sites, time)
	wantNear(t, "the frequency of A", freqs[0], 0.3*0.6+0.7/4, 1e-12)
	for k, p := range joint {
		wantNear(t, fmt.Sprint("pair ", k), seen[k]/n, p, 4*math.Sqrt(p/n))
	}
}

func TestAlignUnderMixDom(t *testing.T) {
	file := orPanic(os.Open("../tkf/testdata/mixdom-v1.json"))
	defer func() { _ = file.Close() }()
	m := orPanic(tkf.ReadProcess(file))
	for _, method := range []AlignMethod{AlignAccurate, AlignFSA} {
		want := []string{"GATTACAGGCTCCCCATGAGTCTAAGC", "GATTACAGGCT----ATGAGTCTAAGC"}
		a := orPanic(Align(t.Context(), rowsOf(want...), AlignOptions{Method: method, Model: m}))
		if got := lettersOf(a.Alignment.Rows); !slices.Equal(got, want) {
			t.Errorf("method %s gave %q", method, got)
		}
	}
}

// Under the true model a pair's posteriors are exact, so the confidences must be
// calibrated. The error of the difference is taken from its spread over pairs.
func TestConfidenceIsCalibrated(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 3))
	var errs []float64
	for range 40 {
		h, m := familyOfLength(rng, joinAtRandom(rng, 2, 2, 0.5), 0.1, 100)
		share, expected := accuracy(orPanic(Align(t.Context(), h.Tips().Rows, AlignOptions{Method: AlignFSA, Model: m})), h.Tips())
		errs = append(errs, expected-share)
	}
	mean, sd := stat.MeanStdDev(errs, nil)
	wantNear(t, "confidence less accuracy", mean, 0, 3*stat.StdErr(sd, 40))
}

func TestAlignFitsHKY(t *testing.T) {
	rng := rand.New(rand.NewPCG(4, 4))
	m := orPanic(tkf.New(orPanic(ctmc.HKY85(5, []float64{0.35, 0.15, 0.15, 0.35})), tkf.RatesForLength(0.05, 0.6, 500)))
	var h tkf.History
	for columns := 0; columns < 400 || columns > 600; columns = h.Alignment.Columns() {
		h = orPanic(m.SimulateTree(rng, joinAtRandom(rng, 5, 2, 0.1)))
	}
	a := orPanic(Align(t.Context(), h.Tips().Rows, AlignOptions{}))
	// Some 100 independent transversions give κ a standard error near 0.6.
	kappa, _ := a.Model.(*tkf.Model).Subst().Kappa()
	wantNear(t, "kappa", kappa, 5, 1.8)
	if share, _ := accuracy(a, h.Tips()); share < 0.93 || len(a.Strays) > 0 {
		t.Errorf("%.3f is right, with strays %v", share, a.Strays)
	}
}

func TestAlignRepeats(t *testing.T) {
	rng := rand.New(rand.NewPCG(5, 5))
	h, _ := familyOfLength(rng, joinAtRandom(rng, 40, 2, 0.08), 0.05, 50)
	rows := h.Tips().Rows
	backward := slices.Clone(rows)
	slices.Reverse(backward)
	for _, method := range []AlignMethod{AlignAccurate, AlignFSA} {
		want := orPanic(Align(t.Context(), rows, AlignOptions{Method: method, Pairs: SampledPairs, Seed: 9, Threads: 1}))
		got := orPanic(Align(t.Context(), backward, AlignOptions{Method: method, Pairs: SampledPairs, Seed: 9, Threads: 3}))
		slices.Reverse(got.Alignment.Rows)
		if diff := cmp.Diff(want.Alignment.Rows, got.Alignment.Rows); diff != "" {
			t.Errorf("method %s depends on threads or order:\n%s", method, diff)
		}
		if share, _ := accuracy(want, h.Tips()); share < 0.85 || float64(want.Pairs) > 40*(1+4*math.Log(40)) {
			t.Errorf("method %s has %.3f right from %d pairs", method, share, want.Pairs)
		}
	}
}

func TestAlignKnownCases(t *testing.T) {
	for name, c := range map[string]struct {
		alphabet *seq.Alphabet
		want     []string
	}{
		"one sequence": {nil, []string{"MKVLW"}},
		"copies":       {nil, []string{"MKWCHDEYFP", "mkwchdeyfp", "MKWC--EYFP", "MKWCHDEYFP"}},
		"empty":        {nil, []string{"MKVLW", "-----", "MKILW"}},
		"overhangs":    {nil, []string{"GSSGSSGDDEMKWCHDEYFPRTWIN--------", "----------MKWCHDEYFPRTWINAQKKGEEQ"}},
		"codons":       {orPanic(seq.Codons(1)), []string{"ATGAAATGGTGTCATGATGAATATTTTCCT", "ATGAAGTGGTGC------GAGTACTTCCCG"}},
	} {
		a := orPanic(Align(t.Context(), rowsOf(c.want...), AlignOptions{Alphabet: c.alphabet}))
		if got := lettersOf(a.Alignment.Rows); !slices.Equal(got, c.want) || len(a.Strays) > 0 {
			t.Errorf("%s: got %q, with strays %v", name, got, a.Strays)
		}
	}
}

func TestGapFactorLeavesResiduesUnaligned(t *testing.T) {
	rng := rand.New(rand.NewPCG(6, 6))
	h, _ := familyOfLength(rng, joinAtRandom(rng, 5, 2, 0.6), 0.1, 80)
	last := 0
	for _, factor := range []float64{0, 5, 100} {
		columns := orPanic(Align(t.Context(), h.Tips().Rows, AlignOptions{Method: AlignFSA, GapFactor: &factor, Refine: -1})).Alignment.Columns()
		if columns <= last {
			t.Errorf("G = %g gives %d columns, after %d", factor, columns, last)
		}
		last = columns
	}
}

func TestAlignFindsStrays(t *testing.T) {
	rng := rand.New(rand.NewPCG(7, 7))
	for _, m := range []*ctmc.Model{ctmc.LG(), ctmc.JC69(seq.DNA)} {
		draw := func() string { return m.Alphabet().Decode(randomResidues(rng, m, 150)) }
		x, y := draw(), draw()
		a := orPanic(Align(t.Context(), rowsOf(x, y, x[5:], draw(), y[9:], x[:100]), AlignOptions{}))
		if !slices.Equal(a.Strays, []int{1, 3, 4}) || !strings.Contains(a.StrayWarning(), `"b", "d", "e"`) {
			t.Errorf("%s: strays %v: %s", m.Name(), a.Strays, a.StrayWarning())
		}
	}
}

func TestAlignRefusesBadInput(t *testing.T) {
	negative, lg := -1.0, orPanic(tkf.New(ctmc.LG(), pfamRates))
	for phrase, c := range map[string]struct {
		rows []seq.Sequence
		opt  AlignOptions
	}{
		"no sequences":    {},
		"is empty":        {rows: rowsOf("", "--")},
		`"b"`:             {rowsOf("ACGT", "ACET"), AlignOptions{Alphabet: seq.DNA}},
		"the limit":       {rows: rowsOf("A", strings.Repeat("A", tkf.MaxLength+1))},
		`fsa, not "x"`:    {rowsOf("A"), AlignOptions{Method: "x"}},
		"look like DNA":   {rowsOf("GATTACAGGCT"), AlignOptions{Model: orPanic(tkf.New(ctmc.LG(), pfamRates))}},
		`sample, not "x"`: {rowsOf("A"), AlignOptions{Pairs: "x"}},
		"only the FSA":    {rowsOf("A"), AlignOptions{GapFactor: &negative}},
		"0 or more":       {rowsOf("A"), AlignOptions{Method: AlignFSA, GapFactor: &negative}},
		"model is for":    {rowsOf("A"), AlignOptions{Model: lg, Alphabet: seq.DNA}},
	} {
		if _, err := Align(t.Context(), c.rows, c.opt); err == nil || !strings.Contains(err.Error(), phrase) {
			t.Errorf("got %v, want %q", err, phrase)
		}
	}
}

func TestAlignStopsWithItsBest(t *testing.T) {
	rows := rowsOf("MKWCHDEYFP", "MKWCEYFP", "MRWCHEYFP")
	for stage, hasRows := range map[string]bool{"comparing pairs": false, "refining": true} {
		ctx, cancel := context.WithCancel(t.Context())
		a, err := Align(ctx, rows, AlignOptions{Progress: func(step Step) {
			if step.Stage == stage {
				cancel()
			}
		}})
		if cancel(); !errors.Is(err, context.Canceled) || (a.Alignment.Rows != nil) != hasRows {
			t.Errorf("stopping while %s gave %v and %v", stage, a.Alignment.Rows, err)
		}
	}
}
