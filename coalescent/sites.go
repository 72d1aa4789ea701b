package coalescent

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/ramus-phylo/ramus/seq"
)

// A Reason says why a site was dropped.
type Reason string

// The reasons for dropping a site.
const (
	Incomplete   Reason = "missing or ambiguous call"
	Multiallelic Reason = "more than two alleles"
	ForeignRoot  Reason = "the root has neither allele"
	Conflicting  Reason = "conflicts with other sites"
)

// A Site is a column of the data.
type Site struct {
	Contig   string // from a VCF
	Position int    // from 1, as in [seq.Site]

	// Alleles are the known calls among the tips. Of the two at a kept or masked
	// site, the first is the root's, or if there is none the first tip's.
	Alleles  string
	Carriers []int  // the tips with the second allele, if the site is kept or masked
	Reason   Reason // empty if it is kept
}

// Sites is a data set sorted into what the model can use and what it cannot.
// Sites at which all tips agree are only counted.
type Sites struct {
	Names   []string // of the tips
	Rooted  bool
	Kept    []Site
	Masked  []Site   // by [Sites.Mask]
	Dropped []Site   // by [Filter]
	Worst   []string // the sequences left out by [FilterOptions.DropWorst]

	// Columns counts the columns of an alignment, or the sites that a VCF or ms
	// file lists, and Complete those with a call for every sequence.
	Columns, Complete int

	// Surveyed is the length of the sequences, or 0 if the input does not tell.
	Surveyed int
	sparse   bool // Columns leaves out constant sites
	unproved bool // the search of MaxCompatible ran out of budget
}

// FilterOptions tunes [Filter].
type FilterOptions struct {
	// Root names the sequence that holds the ancestral alleles. It is not a tip.
	// Without it the data are unrooted, unless they are polarized, as ms output is.
	Root string

	// DropWorst leaves out this many sequences, those with the most missing
	// calls. One missing call costs its whole column; see [SuggestDrop].
	DropWorst int
}

// A MissingError reports data in which no column is complete.
type MissingError struct {
	Columns        int
	Drop, Complete int // the advice of [SuggestDrop]
}

func (e *MissingError) Error() string {
	text := fmt.Sprintf("coalescent: no usable site: each of the %d columns has a gap or an unknown base in some sequence", e.Columns)
	if e.Complete == 0 {
		return text
	}
	return fmt.Sprintf("%s; without the %d worst sequences, %d columns would be complete", text, e.Drop, e.Complete)
}

// Filter keeps the sites at which every sequence has a call and the tips show
// exactly two alleles. It returns a [*MissingError] if no column is complete.
func Filter(v seq.Variants, opt FilterOptions) (*Sites, error) {
	root, tips, err := rankSequences(v, opt.Root)
	if err != nil {
		return nil, err
	}
	if opt.DropWorst < 0 || opt.DropWorst > len(tips)-2 {
		return nil, fmt.Errorf("coalescent: cannot drop %d of %d sequences and keep at least 2", opt.DropWorst, len(tips))
	}
	s := &Sites{
		Rooted: root >= 0 || v.Polarized, Surveyed: v.Length, sparse: v.Format == seq.VCF || v.Length == 0,
		Columns: v.Skipped.Constant + len(v.Sites), Complete: v.Skipped.Constant,
	}
	for _, i := range slices.Backward(tips[len(tips)-opt.DropWorst:]) {
		s.Worst = append(s.Worst, v.Samples[i])
	}
	tips = slices.Sorted(slices.Values(tips[:len(tips)-opt.DropWorst]))
	for _, i := range tips {
		s.Names = append(s.Names, v.Samples[i])
	}
	column := seq.Site{Calls: make([]byte, len(tips))}
	for _, site := range v.Sites {
		column.Contig, column.Position = site.Contig, site.Position
		for tip, i := range tips {
			column.Calls[tip] = site.Calls[i]
		}
		switch {
		case root >= 0:
			s.add(column, site.Calls[root])
		case v.Polarized:
			s.add(column, '0')
		default:
			s.add(column, column.Calls[0])
		}
		if err := checkSize(len(tips), len(s.Kept)); err != nil {
			return nil, err
		}
	}
	if s.Complete == 0 && s.Columns > 0 {
		drop, complete := SuggestDrop(v, opt.Root)
		return nil, &MissingError{Columns: s.Columns, Drop: drop, Complete: complete}
	}
	return s, nil
}

func (s *Sites) add(column seq.Site, ancestral byte) {
	site := Site{Contig: column.Contig, Position: column.Position, Alleles: column.Alleles()}
	switch {
	case column.Missing() > 0 || ancestral == seq.NoCall:
		site.Reason = Incomplete
	case len(site.Alleles) > 2:
		site.Reason = Multiallelic
	case len(site.Alleles) == 2 && site.Alleles[0] != ancestral && site.Alleles[1] != ancestral:
		site.Reason = ForeignRoot
	}
	if site.Reason != Incomplete {
		s.Complete++
	}
	if site.Reason != "" {
		s.Dropped = append(s.Dropped, site)
	} else if len(site.Alleles) == 2 {
		for tip, call := range column.Calls {
			if call != ancestral {
				site.Carriers = append(site.Carriers, tip)
			}
		}
		site.Alleles = string([]byte{ancestral, column.Calls[site.Carriers[0]]})
		s.Kept = append(s.Kept, site)
	}
}

// rankSequences returns the index of the root, or −1, and those of the other
// sequences from the fewest missing calls to the most.
func rankSequences(v seq.Variants, rootName string) (root int, tips []int, err error) {
	if err := v.Validate(); err != nil {
		return 0, nil, err
	}
	root = -1
	for i, name := range v.Samples {
		if name == rootName && name != "" {
			root = i
		} else {
			tips = append(tips, i)
		}
	}
	if rootName != "" && root < 0 {
		return 0, nil, fmt.Errorf("coalescent: the root %q is not among the sequences, whose names are like %q", rootName, v.Samples[0])
	}
	if root >= 0 && len(tips) < 2 {
		return 0, nil, fmt.Errorf("coalescent: the root %q is no tip, and a genealogy needs at least 2 sequences besides; add more", rootName)
	}
	missing := make([]int, len(v.Samples))
	for _, site := range v.Sites {
		for i, call := range site.Calls {
			if call == seq.NoCall {
				missing[i]++
			}
		}
	}
	slices.SortStableFunc(tips, func(a, b int) int { return cmp.Compare(missing[a], missing[b]) })
	return root, tips, checkSize(min(len(tips), 2), 0)
}

// SuggestDrop returns the value of [FilterOptions.DropWorst] that keeps the most
// data, counted as sequences × complete columns, and the number of those columns.
// root is as in [FilterOptions]. Both results are 0 if no choice helps.
func SuggestDrop(v seq.Variants, root string) (drop, complete int) {
	rootIndex, tips, err := rankSequences(v, root)
	if err != nil {
		return 0, 0
	}
	// lasts[k] counts the columns that are complete for the k best tips only.
	lasts := make([]int, len(tips)+1)
	lasts[len(tips)] = v.Skipped.Constant
	for _, site := range v.Sites {
		k := 0
		for k < len(tips) && site.Calls[tips[k]] != seq.NoCall {
			k++
		}
		if rootIndex < 0 || site.Calls[rootIndex] != seq.NoCall {
			lasts[k]++
		}
	}
	for kept, columns := len(tips), 0; kept >= 2; kept-- {
		if columns += lasts[kept]; kept*columns > (len(tips)-drop)*complete {
			drop, complete = len(tips)-kept, columns
		}
	}
	return drop, complete
}

// Count returns the number of sites that were dropped or masked for a reason.
func (s *Sites) Count(reason Reason) int {
	count := 0
	for _, site := range slices.Concat(s.Dropped, s.Masked) {
		if site.Reason == reason {
			count++
		}
	}
	return count
}

func (s *Sites) carriers() [][]int {
	carriers := make([][]int, len(s.Kept))
	for i, site := range s.Kept {
		carriers[i] = site.Carriers
	}
	return carriers
}

// Phylogeny returns the perfect phylogeny of the kept sites, numbered as in Kept.
// Unless they have been masked, the error may wrap [ErrIncompatible].
func (s *Sites) Phylogeny() (*Phylogeny, error) {
	return NewPhylogeny(len(s.Names), s.carriers(), s.Rooted)
}
