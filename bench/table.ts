import { getBorderCharacters, table } from 'table'

/** As Markdown, so that a run can be pasted into docs/performance.md. */
export function printTable(header: string[], rows: string[][]): void {
  const border = { ...getBorderCharacters('ramac'), joinJoin: '|' }
  console.log(table([header, ...rows], { border, drawHorizontalLine: (line) => line === 1 }))
}
