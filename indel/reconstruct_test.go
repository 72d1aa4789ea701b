package indel

import (
	"context"
	"errors"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/ramus-phylo/ramus/ctmc"
	"github.com/ramus-phylo/ramus/em"
	"github.com/ramus-phylo/ramus/internal/testenv"
	"github.com/ramus-phylo/ramus/seq"
	"github.com/ramus-phylo/ramus/tkf"
	"github.com/ramus-phylo/ramus/tree"
)

var everyMethod = []AncestorMethod{Gibbs, ELBO, Felsenstein3, Fitch, Beam}

// insertedInAB has six bases that only a and b share.
var insertedInAB = rowsOf(
	"GATCCATGACGTTCAGGCATTACCGTGAGCTA",
	"GATCCATGACGTTCAGGCATTACCGTGAGCTT",
	"GATCCATGACGT------ATTACCGTGAGCTA",
	"GATGCATGACGT------ATTACCGTGAGCTA",
	"GATGCATGACGT------ATTACCGTCAGCTA",
)

func ancestorLengths(r Reconstruction) map[string]int {
	lengths := map[string]int{}
	for _, row := range r.Ancestors() {
		lengths[row.Name] = len(row.Ungapped().Letters)
	}
	return lengths
}

func mentions(sentences []string, phrase string) bool {
	return strings.Contains(strings.Join(sentences, " "), phrase)
}

func TestReconstructOnAwkwardTrees(t *testing.T) {
	for _, c := range []struct{ newick, note string }{
		{"(((a:.03,b:.03)ab:.05,c:.03):.03,(d:.03,e:.03)de:.03);", ""},
		{"[&R]((a:.03,b:.03)ab:.05,c:.03,(d:.03,e:.03)de:.03);", ""},
		{"(((a:0,b:0)ab:.05,c:0):0,(d:0,e:.03)de:0);", ""},
		{"((((a:.03,b:.03)ab:.05):.01,c:.03):.03,(d:.03,e:.03)de:.03);", ""},
		{"((a:.03,b:.03)ab:.05,c:.03,(d:.03,e:.2)de:.03);", "midpoint"},
		{"(((a,b)ab,c),(d,e)de);", "lacks branch lengths"},
		{"(((a:30,b:30)ab:50,c:30):30,(d:30,e:30)de:30);", "a unit of them"},
	} {
		given := orPanic(tree.Parse(c.newick))
		for _, method := range everyMethod {
			r := orPanic(Reconstruct(t.Context(), seq.Family{Rows: insertedInAB}, ReconstructOptions{Tree: given, Method: method}))
			if lengths := ancestorLengths(r); lengths["ab"] != 32 || lengths["de"] != 26 || !mentions(r.Notes, c.note) {
				t.Errorf("%s on %s: lengths %v, and notes %q", method, c.newick, lengths, r.Notes)
			}
			if given.Length() > 0 {
				wantNear(t, "the length of "+c.newick, r.Tree.Length(), given.Length(), 1e-9)
			}
		}
	}
}

func TestReconstructFromNothingButSequences(t *testing.T) {
	rng := rand.New(rand.NewPCG(8, 8))
	h, _ := familyOfLength(rng, orPanic(tree.Parse("(((a:.1,b:.1)ab:.1,(c:.1,d:.1):.1):.1,e:.2);")), 0.08, 120)
	family := seq.Family{}
	for _, row := range h.Tips().Rows {
		family.Rows = append(family.Rows, row.Ungapped())
	}
	r := orPanic(Reconstruct(t.Context(), family, ReconstructOptions{Outgroup: []string{"e"}}))
	if !mentions(r.Notes, "aligned first") || !mentions(r.Notes, "neighbor joining") || len(r.Warnings) > 0 || !r.Converged {
		t.Errorf("notes %q, warnings %q", r.Notes, r.Warnings)
	}
	parentOfA := func(tr *tree.Tree) int {
		return tr.Parents()[slices.IndexFunc(tr.Nodes, func(n tree.Node) bool { return n.Label == "a" })]
	}
	got, want := r.Rows[parentOfA(r.Tree)].Ungapped().Letters, h.Alignment.Rows[parentOfA(h.Tree)].Ungapped().Letters
	if len(got) != len(want) {
		t.Fatalf("the parent of a is\n%s, want\n%s", got, want)
	}
	wrong := 0
	for i := range got {
		wrong += int(indicator(got[i] != want[i]))
	}
	if wrong > len(want)/15 {
		t.Errorf("%d of %d residues are wrong", wrong, len(want))
	}
}

func TestReconstructOddFamilies(t *testing.T) {
	const gene = "GATCCATGACGTTCAGGCATTACC"
	three := orPanic(tree.Parse("((a:.1,b:.1):.1,c:.1);"))
	for _, method := range everyMethod {
		reconstruct := func(tr *tree.Tree, letters ...string) *Reconstruction {
			r := orPanic(Reconstruct(t.Context(), seq.Family{Rows: rowsOf(letters...)}, ReconstructOptions{Tree: tr, Method: method}))
			return &r
		}
		for _, letters := range []string{gene, strings.ReplaceAll(gene, "T", "U")} {
			for _, row := range append(reconstruct(nil, letters, letters, letters).Ancestors(), reconstruct(nil, letters, letters).Ancestors()...) {
				if row.Letters != letters {
					t.Errorf("%s: copies of %s descend from %s", method, letters, row.Letters)
				}
			}
		}
		if method == Beam {
			continue
		}
		if r := reconstruct(three, "", gene, gene); !mentions(r.Warnings, `"a" is empty`) || r.Rows[r.Tree.Root].Letters != gene {
			t.Errorf("%s: with an empty tip the root is %s, with warnings %q", method, r.Rows[r.Tree.Root].Letters, r.Warnings)
		}
	}
	rng := rand.New(rand.NewPCG(9, 9))
	for _, lengths := range [][]int{{60, 70, 80}, {60, 60, 60}} {
		var letters []string
		for _, n := range lengths {
			letters = append(letters, seq.Protein.Decode(randomResidues(rng, ctmc.LG(), n)))
		}
		if r := orPanic(Reconstruct(t.Context(), seq.Family{Rows: rowsOf(letters...)}, ReconstructOptions{})); !mentions(r.Warnings, "unrelated") {
			t.Errorf("random sequences of lengths %v gave the warnings %q", lengths, r.Warnings)
		}
	}
}

func TestReconstructRowsThatDifferOnlyByAGap(t *testing.T) {
	family := seq.Family{Rows: rowsOf("GATTACAGGCTCCCCATGAGTC", "GATTACAGGCT----ATGAGTC")}
	for seed := range uint64(20) {
		r, err := Reconstruct(t.Context(), family, ReconstructOptions{Seed: seed})
		if err != nil || r.Rates.Mu > 1 || r.Rates.R > 0.9 {
			t.Errorf("seed %d: got %+v and the error %v", seed, r.Rates, err)
		}
	}
}

func TestReconstructAlignsShiftedRows(t *testing.T) {
	const protein = "MKWCHDEYFPRTWINAQKGLSVDEHMAPRNCYT"
	family := seq.Family{Rows: rowsOf(protein[3:], protein[:len(protein)-3])}
	for realign, columns := range map[Realign]int{RealignAuto: 33, RealignAlways: 33, RealignNever: 30} {
		if got := orPanic(Reconstruct(t.Context(), family, ReconstructOptions{Realign: realign})).Alignment.Columns(); got != columns {
			t.Errorf("%s gave %d columns, want %d", realign, got, columns)
		}
	}
}

func TestReconstructDropsFinalStopSigns(t *testing.T) {
	const protein = "MKWCHDEYFPRTWINAQ"
	for _, rows := range [][]seq.Sequence{rowsOf(protein+"*", protein+"*", protein), rowsOf(protein+"*-", protein+"-*", protein+"*-")} {
		for _, method := range []AncestorMethod{Gibbs, Beam} {
			r := orPanic(Reconstruct(t.Context(), seq.Family{Rows: rows}, ReconstructOptions{Method: method}))
			if root := r.Rows[r.Tree.Root].Ungapped().Letters; root != protein || !mentions(r.Notes, "stop sign") || !strings.Contains(rows[0].Letters, "*") {
				t.Errorf("%s: the root of %v is %s, with notes %q", method, rows, root, r.Notes)
			}
		}
	}
}

// The models here run three times as fast as the tree's lengths count.
func TestReconstructUnderTrainedModels(t *testing.T) {
	hky, rates := orPanic(ctmc.HKY85(5, []float64{0.4, 0.1, 0.2, 0.3})), tkf.Rates{Lambda: 0.09, Mu: 0.1, R: 0.7}
	fast := orPanic(tkf.New(orPanic(hky.Scaled(3)), tkf.Rates{Lambda: 0.27, Mu: 0.3, R: 0.7}))
	mixture := orPanic(tkf.NewMixture(nil, []*tkf.Model{fast, orPanic(tkf.New(ctmc.JC69(seq.DNA), rates))}))
	family, tr := seq.Family{Rows: insertedInAB}, orPanic(tree.Parse("(((a:.03,b:.03)ab:.05,c:.03):.03,(d:.03,e:.03)de:.03);"))
	for _, m := range []tkf.Simulator{fast, withRateClasses(fast), mixture} {
		r := orPanic(Reconstruct(t.Context(), family, ReconstructOptions{Tree: tr, Trained: m}))
		want := orPanic(VarAnc(t.Context(), seq.Alignment(family), tr, m.Sites().Normalized(), VarAncOptions{}))
		wantNear(t, m.Name(), r.Residues.LogLikelihood, want.LogLikelihood, 1e-9)
		if fitted := m == mixture; r.RatesFitted != fitted || mentions(r.Notes, "no one set of indel rates") != fitted || ancestorLengths(r)["de"] != 26 {
			t.Errorf("%s: rates %v, notes %q, lengths %v", m.Name(), r.Rates, r.Notes, ancestorLengths(r))
		} else if !fitted {
			wantNear(t, "lambda", r.Rates.Lambda, rates.Lambda, 1e-12)
			wantNear(t, "mu", r.Rates.Mu, rates.Mu, 1e-12)
		}
	}
	opt := ReconstructOptions{Tree: tr, Trained: fast, Model: orPanic(em.ParseModel("JC", em.ModelOptions{})), Rates: &pfamRates}
	if r := orPanic(Reconstruct(t.Context(), family, opt)); r.Subst.Name != "JC" || r.Rates != pfamRates {
		t.Errorf("the options gave way to the trained model: %s and %v", r.Subst.Name, r.Rates)
	}
	opt.Model = orPanic(em.ParseModel("LG", em.ModelOptions{}))
	if _, err := Reconstruct(t.Context(), family, opt); err == nil || !strings.Contains(err.Error(), "trained model is for dna") {
		t.Errorf("two alphabets gave %v", err)
	}
}

func TestReconstructRefusesBadInput(t *testing.T) {
	parse := func(newick string) ReconstructOptions { return ReconstructOptions{Tree: orPanic(tree.Parse(newick))} }
	two := rowsOf("ACGT", "ACG")
	for phrase, c := range map[string]struct {
		rows []seq.Sequence
		opt  ReconstructOptions
	}{
		"no sequences":      {},
		"only one":          {rows: two[:1]},
		"every sequence":    {rows: rowsOf("", "-")},
		"or give a tree":    {rows: rowsOf("ACGT", "")},
		`"a"`:               {rows: append(two, two[0])},
		`"x"`:               {two, parse("(a:1,x:1);")},
		"would empty":       {rowsOf("ACGT", ""), ReconstructOptions{Method: Beam}},
		"negative":          {two, parse("(a:1,b:-1);")},
		`the outgroup "z"`:  {two, ReconstructOptions{Outgroup: []string{"z"}}},
		`not "best"`:        {two, ReconstructOptions{Method: "best"}},
		"always or never, ": {two, ReconstructOptions{Realign: "yes"}},
	} {
		if _, err := Reconstruct(t.Context(), seq.Family{Rows: c.rows}, c.opt); err == nil || !strings.Contains(err.Error(), phrase) {
			t.Errorf("got %v, want %q", err, phrase)
		}
	}
}

func TestBeamReportsEachAncestor(t *testing.T) {
	var steps []Step
	orPanic(Reconstruct(t.Context(), seq.Family{Rows: insertedInAB}, ReconstructOptions{Method: Beam, Threads: 3, Progress: func(step Step) {
		steps = append(steps, step)
	}}))
	for k, step := range steps[len(steps)-4:] {
		if want := (Step{"searching for ancestors", k + 1, 4}); step != want {
			t.Errorf("got %v, want %v", step, want)
		}
	}
}

func TestReconstructStopsWithItsBest(t *testing.T) {
	for stage, hasRows := range map[string]bool{"fitting indel rates": false, "starting on the gaps": false, "inferring gaps": true} {
		ctx, cancel := context.WithCancel(t.Context())
		r, err := Reconstruct(ctx, seq.Family{Rows: insertedInAB}, ReconstructOptions{Progress: func(step Step) {
			if step.Stage == stage {
				cancel()
			}
		}})
		if cancel(); !errors.Is(err, context.Canceled) || (r.Rows != nil) != hasRows || r.Converged {
			t.Errorf("stopping while %s gave %v and %v", stage, r.Rows, err)
		}
	}
}

// PRANK gives these lengths too. IQ-TREE fills all 72 columns.
func TestAncestorGap(t *testing.T) {
	text := func(name string) string { return string(orPanic(os.ReadFile(testenv.Data(t, "formats/field/"+name)))) }
	a := orPanic(seq.ReadAlignment(strings.NewReader(text("ancestor-gap.fa")), seq.ReadOptions{}))
	for _, method := range everyMethod {
		r := orPanic(Reconstruct(t.Context(), seq.Family(a), ReconstructOptions{Tree: orPanic(tree.Parse(text("ancestor-gap.nwk"))), Method: method}))
		for node, want := range map[string]int{"AB": 72, "ABC": 60, "DE": 60, "root": 60} {
			if got := ancestorLengths(r)[node]; got != want {
				t.Errorf("%s gives %s %d residues, want %d", method, node, got, want)
			}
		}
	}
}
