import type { JSX } from 'preact'

interface ChoiceProps {
  label: string
  value: string
  options: readonly (readonly [value: string, text: string])[]
  onChange(value: string): void
}

export function Choice({ label, value, options, onChange }: ChoiceProps): JSX.Element {
  return (
    <fieldset class="choice" aria-label={label}>
      {options.map(([option, text]) => (
        <button
          key={option}
          type="button"
          aria-pressed={option === value}
          onClick={() => onChange(option)}
        >
          {text}
        </button>
      ))}
    </fieldset>
  )
}

export function Search(props: {
  label: string
  value: string | undefined
  onChange(value: string): void
}): JSX.Element {
  return (
    <input
      type="search"
      aria-label={props.label}
      placeholder={props.label}
      maxLength={256}
      value={props.value ?? ''}
      onInput={(event) => props.onChange(event.currentTarget.value)}
    />
  )
}

/** A filter in force. */
export function Filter(props: { name: string; value: string; onDrop(): void }): JSX.Element {
  const { name, value, onDrop } = props
  return (
    <button
      type="button"
      class="filter"
      aria-label={`Drop the filter on ${name} ${value}`}
      onClick={onDrop}
    >
      {name}: {value}
    </button>
  )
}
