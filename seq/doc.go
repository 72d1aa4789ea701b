// Package seq holds biological sequences and alignments, and reads and writes
// their file formats.
//
// # Letters and symbols
//
// A [Sequence] is a name and its letters, as text. A [Family] is a set of
// homologous sequences, and an [Alignment] is a family whose rows have one
// length. All three are plain structs, to be filled from a file or from types
// of your own.
//
// Models work on numbers. An [Alphabet] ([DNA], [Protein], [Binary], [Codons] or
// your own) turns letters into [Symbol] values: a state, a set of states such as
// the R that means A or G, or a [Gap]. [Alphabet.Encode] keeps the gaps, for
// models of columns, and [Alphabet.Residues] drops them, for models that sum
// over alignments.
//
// # Files
//
// The readers take FASTA, A2M, A3M, Stockholm, PHYLIP, Clustal and NEXUS, plain
// or gzipped, and recognize the format from the content:
//
//   - [Scan] streams sequences.
//   - [ScanFamilies] streams families, and [ScanFiles] those of many files; [ListFiles]
//     finds the files of a folder.
//   - [ReadAlignment] reads a file that holds one alignment.
//
// Their errors are of type [*ParseError], which gives the file, the line and the
// cause. [Write] writes any of the formats, and [MatchNames] pairs the rows of
// an alignment with the tips of a tree.
//
// # Variable sites
//
// Population genetics needs only the sites at which samples differ.
// [ReadVariants] takes them from a haploid VCF, the output of ms, or a DNA or 0/1
// alignment in any of the formats above, for all samples or some, and for the
// whole sequence or a [Region].
//
// # Dates
//
// A [Date] is when a sample was taken, as a range of decimal years. [ReadDates]
// takes dates from a table, and [DatesFromNames] from the ends of names.
package seq
