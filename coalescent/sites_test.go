package coalescent_test

import (
	"errors"
	"fmt"
	"math"
	"math/bits"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/ramus-phylo/ramus/coalescent"
	"github.com/ramus-phylo/ramus/internal/testenv"
	"github.com/ramus-phylo/ramus/seq"
)

// alignment names its rows a, b, c and so on.
func alignment(rows ...string) seq.Variants {
	var fasta strings.Builder
	for i, row := range rows {
		fmt.Fprintf(&fasta, ">%c\n%s\n", 'a'+i, row)
	}
	return must(seq.ReadVariants(strings.NewReader(fasta.String()), seq.VariantOptions{}))
}

func realData(t *testing.T, name string) seq.Variants {
	t.Helper()
	text := must(os.ReadFile(testenv.Data(t, "mtdna/"+name)))
	return must(seq.ReadVariants(strings.NewReader(string(text)), seq.VariantOptions{}))
}

func positions(sites []coalescent.Site) []int {
	all := []int{}
	for _, s := range sites {
		all = append(all, s.Position)
	}
	return all
}

func TestFilterSaysWhatItDropped(t *testing.T) {
	v := alignment("AAAAAGT", "ACNCCAT", "ACAGGAT", "AAATCAT")
	for root, want := range map[string]string{
		"":  "4 sequences, unrooted; of 7 sites, 2 kept, 2 constant, 1 left out (missing or ambiguous call), 2 left out (more than two alleles)",
		"a": "3 sequences, rooted; of 7 sites, 1 kept, 3 constant, 1 left out (missing or ambiguous call), 1 left out (more than two alleles), 1 left out (the root has neither allele)",
	} {
		if got := must(coalescent.Filter(v, coalescent.FilterOptions{Root: root})).String(); got != want {
			t.Errorf("root %q:\n got %s\nwant %s", root, got, want)
		}
	}
}

func TestDroppingTheWorstSequences(t *testing.T) {
	v := alignment("ACGTAC", "NNNTAC", "ACGTTC", "ACGN--", "CCGTTC")
	var missing *coalescent.MissingError
	if _, err := coalescent.Filter(v, coalescent.FilterOptions{}); !errors.As(err, &missing) || missing.Drop != 2 || missing.Complete != 6 {
		t.Fatalf("error %v, want the advice to drop 2 for 6 columns", err)
	}
	s := must(coalescent.Filter(v, coalescent.FilterOptions{DropWorst: 2}))
	if !slices.Equal(s.Names, []string{"a", "c", "e"}) || !slices.Equal(positions(s.Kept), []int{1, 5}) {
		t.Errorf("kept %v and the sites %v", s.Names, positions(s.Kept))
	}
}

// mostCompatible tries every subset of the sites, by counting gametes.
func mostCompatible(sites []coalescent.Site) int {
	sets, clashes := make([]uint, len(sites)), make([]uint, len(sites))
	for i, s := range sites {
		for _, tip := range s.Carriers {
			sets[i] |= 1 << tip
		}
		for j, other := range sets[:i] {
			if sets[i]&other != 0 && sets[i]&^other != 0 && other&^sets[i] != 0 {
				clashes[i] |= 1 << j
			}
		}
	}
	most := 0
	for subset := range uint(1) << len(sites) {
		fits := true
		for i, clash := range clashes {
			fits = fits && (subset>>i&1 == 0 || subset&clash == 0)
		}
		if fits {
			most = max(most, bits.OnesCount(subset))
		}
	}
	return most
}

func TestMaskingAgainstEnumeration(t *testing.T) {
	rng := rand.New(rand.NewPCG(5, 6))
	gains := 0
	for i := range 300 {
		rows := make([]string, 5+rng.IntN(6))
		for tip := range rows {
			for range 12 {
				rows[tip] += []string{"0", "0", "1"}[rng.IntN(3)]
			}
		}
		opt := coalescent.FilterOptions{Root: []string{"", "b"}[i%2]}
		best, greedy := must(coalescent.Filter(alignment(rows...), opt)), must(coalescent.Filter(alignment(rows...), opt))
		want := mostCompatible(best.Kept)
		if optimal := must(best.Mask("")); !optimal || len(best.Kept) != want {
			t.Fatalf("%v: kept %d sites (optimal: %v), want %d", rows, len(best.Kept), optimal, want)
		}
		must(greedy.Mask(coalescent.Greedy))
		gains += want - len(greedy.Kept)
		for _, s := range []*coalescent.Sites{best, greedy} {
			if _, err := s.Phylogeny(); err != nil {
				t.Fatalf("%v: %v", rows, err)
			}
		}
	}
	if gains == 0 {
		t.Error("no case tells the two rules apart")
	}
}

func TestUnmaskedConflictIsRefused(t *testing.T) {
	s := must(coalescent.Filter(alignment("00", "01", "10", "11"), coalescent.FilterOptions{}))
	if _, err := s.Phylogeny(); !errors.Is(err, coalescent.ErrIncompatible) {
		t.Errorf("error %v, want %v", err, coalescent.ErrIncompatible)
	}
}

// The greedy counts of the four populations are those of Specht and Palacios (2025).
func TestMasksOfRealData(t *testing.T) {
	for name, want := range testenv.JSON[map[string]struct {
		Biallelic, Haplotypes int
		Complete              int   `json:"complete_columns"`
		Greedy                []int `json:"masked_columns"`
		Fewest                int   `json:"fewest_masked"`
	}](t, "testdata/masks.json") {
		v := realData(t, name)
		s := must(coalescent.Filter(v, coalescent.FilterOptions{}))
		if len(s.Kept) != want.Biallelic || s.Complete != want.Complete {
			t.Errorf("%s: %v, want %d biallelic of %d complete sites", name, s, want.Biallelic, want.Complete)
		}
		must(s.Mask(coalescent.Greedy))
		if got := must(s.Phylogeny()).NumHaplotypes(); got != want.Haplotypes || !slices.Equal(positions(s.Masked), want.Greedy) {
			t.Errorf("%s: masked %v for %d haplotypes, want %v for %d", name, positions(s.Masked), got, want.Greedy, want.Haplotypes)
		}
		s = must(coalescent.Filter(v, coalescent.FilterOptions{}))
		if optimal := must(s.Mask(coalescent.MaxCompatible)); !optimal || len(s.Masked) != want.Fewest {
			t.Errorf("%s: masked %d sites (optimal: %v), want %d", name, len(s.Masked), optimal, want.Fewest)
		}
	}
}

func TestScale(t *testing.T) {
	// Two of the three biallelic sites are kept, and 9 columns are complete.
	s := must(coalescent.Filter(alignment("AAAAAAAAAA", "ACAAAAAAAN", "CACAAAAAAA", "CCCAAAAAAA"), coalescent.FilterOptions{}))
	must(s.Mask(coalescent.MaxCompatible))
	for length, years := range map[int]float64{0: 1 / 6e-3, 300: 5} {
		if got := must(s.Scale(1e-3, 25, length)); math.Abs(got.Years/years-1) > 1e-12 || math.Abs(25*got.Individuals/years-1) > 1e-12 {
			t.Errorf("length %d: scale %+v, want %g years", length, got, years)
		}
	}
	s = must(coalescent.Filter(alignment("AC", "CA"), coalescent.FilterOptions{}))
	if _, err := s.Scale(1e-3, 1, 0); !errors.Is(err, coalescent.ErrNoLength) {
		t.Errorf("variable sites only: error %v, want %v", err, coalescent.ErrNoLength)
	}
}
