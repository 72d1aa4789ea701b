package coalescent

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/ramus-phylo/ramus/tree"
)

// Limits on the size of a data set.
const (
	MaxTips  = 20_000  // sequences
	MaxSites = 100_000 // biallelic sites
)

// ErrIncompatible reports sites that no one tree explains with one mutation each.
var ErrIncompatible = errors.New("the sites do not fit one tree without repeated mutation; mask them first")

// A Phylogeny is an augmented perfect phylogeny: a tree with one edge for each
// site, whose nodes are genotypes. Each tip (sequence) sits at a genotype, and
// many genotypes have none. Genotype 0 is the ancestral one if the phylogeny is
// rooted, and that of tip 0 if not. A Phylogeny is immutable.
type Phylogeny struct {
	rooted   bool
	genotype []int32 // of each tip
	parent   []int32 // the neighbor towards genotype 0, which has a lower number
	site     []int32 // the site that separates a genotype from its parent
}

// NewPhylogeny builds the perfect phylogeny (Gusfield 1991) of tips numbered
// from 0. Each site is given as the tips that carry one of its two alleles: the
// derived one if rooted, and either if not. Every site must be polymorphic.
func NewPhylogeny(tips int, carriers [][]int, rooted bool) (*Phylogeny, error) {
	if err := checkSize(tips, len(carriers)); err != nil {
		return nil, err
	}
	derived := make([][]int, len(carriers))
	order := make([]int, len(carriers))
	for s, set := range carriers {
		if err := checkCarriers(set, tips); err != nil {
			return nil, fmt.Errorf("coalescent: site %d: %w", s, err)
		}
		if !rooted && set[0] == 0 {
			set = complement(set, tips)
		}
		derived[s], order[s] = set, s
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(len(derived[b]), len(derived[a])) })

	p := &Phylogeny{rooted: rooted, genotype: make([]int32, tips), parent: []int32{-1}, site: []int32{-1}}
	for _, s := range order {
		from, to := p.genotype[derived[s][0]], int32(len(p.parent))
		for _, tip := range derived[s] {
			if p.genotype[tip] != from {
				return nil, fmt.Errorf("coalescent: site %d: %w", s, ErrIncompatible)
			}
			p.genotype[tip] = to
		}
		p.parent, p.site = append(p.parent, from), append(p.site, int32(s))
	}
	return p, nil
}

func checkSize(tips, sites int) error {
	switch {
	case tips < 2:
		return fmt.Errorf("coalescent: a genealogy needs at least 2 sequences, not %d; add more", tips)
	case tips > MaxTips:
		return fmt.Errorf("coalescent: %d sequences are more than the limit of %d; choose a subset", tips, MaxTips)
	case sites > MaxSites:
		return fmt.Errorf("coalescent: %d variable sites are more than the limit of %d; choose a region", sites, MaxSites)
	}
	return nil
}

func checkCarriers(set []int, tips int) error {
	if len(set) == 0 || len(set) >= tips {
		return fmt.Errorf("%d carriers among %d tips: not polymorphic", len(set), tips)
	}
	last := -1
	for _, tip := range set {
		if tip <= last || tip >= tips {
			return fmt.Errorf("carriers must be in rising order from 0 to %d, but %d is not", tips-1, tip)
		}
		last = tip
	}
	return nil
}

func complement(set []int, tips int) []int {
	rest := make([]int, 0, tips-len(set))
	for tip := range tips {
		if len(set) > 0 && set[0] == tip {
			set = set[1:]
		} else {
			rest = append(rest, tip)
		}
	}
	return rest
}

// Rooted reports whether genotype 0 is known to be that of the common ancestor.
func (p *Phylogeny) Rooted() bool { return p.rooted }

// NumTips returns the number of sequences.
func (p *Phylogeny) NumTips() int { return len(p.genotype) }

// NumSites returns the number of mutations. Genotypes run from 0 to NumSites.
func (p *Phylogeny) NumSites() int { return len(p.parent) - 1 }

// NumEvents returns the length of a [Path]: NumTips − 1 + NumSites.
func (p *Phylogeny) NumEvents() int { return p.NumTips() - 1 + p.NumSites() }

// NumHaplotypes returns the number of distinct sequences.
func (p *Phylogeny) NumHaplotypes() int {
	return len(slices.Compact(slices.Sorted(slices.Values(p.genotype))))
}

// Genotype returns the genotype of a tip.
func (p *Phylogeny) Genotype(tip int) int { return int(p.genotype[tip]) }

// Parent returns the neighbor of genotype g on the way to genotype 0, and the
// site at which the two differ. Both are −1 for genotype 0.
func (p *Phylogeny) Parent(g int) (parent, site int) { return int(p.parent[g]), int(p.site[g]) }

// Watterson returns Watterson's (1975) estimate of a constant size,
// m / (2 Σ_{i<n} 1/i) for m sites and n tips.
func (p *Phylogeny) Watterson() float64 {
	harmonic := 0.0
	for i := 1; i < p.NumTips(); i++ {
		harmonic += 1 / float64(i)
	}
	return float64(p.NumSites()) / (2 * harmonic)
}

// Tree returns the perfect phylogeny without its augmentation: genotypes that
// neither branch nor hold several tips are spliced out, and a length counts the
// sites of a branch. Node i is tip i. It panics unless each tip has a name.
func (p *Phylogeny) Tree(names []string) *tree.Tree {
	t := &tree.Tree{Nodes: make([]tree.Node, p.NumTips()), Rooting: tree.Unrooted}
	if p.rooted {
		t.Rooting = tree.Rooted
	}
	below := make([][]int, len(p.parent))
	for tip, g := range p.genotype {
		t.Nodes[tip] = tree.Node{Label: names[tip], HasLength: true}
		below[g] = append(below[g], tip)
	}
	for g := len(p.parent) - 1; g > 0; g-- {
		v := below[g][0]
		if len(below[g]) > 1 {
			v = len(t.Nodes)
			t.Nodes = append(t.Nodes, tree.Node{Children: below[g], HasLength: true})
		}
		t.Nodes[v].Length++
		below[p.parent[g]] = append(below[p.parent[g]], v)
	}
	t.Root = len(t.Nodes)
	t.Nodes = append(t.Nodes, tree.Node{Children: below[0]})
	return t
}
