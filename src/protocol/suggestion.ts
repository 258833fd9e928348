import { closest, distance } from 'fastest-levenshtein'

/** `; did you mean …?` if `word` is a slip of the fingers from one of `known`. */
export function suggestion(word: string, known: readonly string[]): string {
  if (known.length === 0 || word.length > 200) return ''
  const best = known.find((one) => one.toLowerCase() === word.toLowerCase()) ?? closest(word, known)
  const slips = distance(word.toLowerCase(), best.toLowerCase())
  return slips <= Math.min(4, word.length / 3) ? `; did you mean ${best}?` : ''
}
