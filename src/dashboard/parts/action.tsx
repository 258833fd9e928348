import type { ComponentChildren, JSX } from 'preact'
import { useEffect, useRef, useState } from 'preact/hooks'
import { sentence } from '../format.ts'
import { Notice } from './basics.tsx'

interface DialogProps {
  title: string
  onClose(): void
  children: ComponentChildren
}

export function Dialog({ title, onClose, children }: DialogProps): JSX.Element {
  const dialog = useRef<HTMLDialogElement>(null)
  useEffect(() => dialog.current?.showModal(), [])
  return (
    <dialog ref={dialog} onClose={onClose} aria-label={title}>
      <h2>{title}</h2>
      {children}
    </dialog>
  )
}

interface ActionProps {
  label: string
  title: string
  isDangerous?: boolean
  /** Gets the form's fields by name. If it throws, the dialog stays and says why. */
  run(field: (name: string) => string): Promise<unknown>
  onDone(): void
  children: ComponentChildren
}

/** A button that asks before it changes the cluster. */
export function Action(props: ActionProps): JSX.Element {
  const [isOpen, setOpen] = useState(false)
  return (
    <>
      <button type="button" class={props.isDangerous ? 'danger' : ''} onClick={() => setOpen(true)}>
        {props.label}…
      </button>
      {isOpen && (
        <Dialog title={props.title} onClose={() => setOpen(false)}>
          <ActionForm {...props} />
        </Dialog>
      )}
    </>
  )
}

function ActionForm({ label, isDangerous, run, onDone, children }: ActionProps): JSX.Element {
  const [error, setError] = useState<Error>()
  const [isBusy, setBusy] = useState(false)
  const submit = async (form: HTMLFormElement): Promise<void> => {
    const fields = new FormData(form)
    setBusy(true)
    try {
      await run((name) => String(fields.get(name) ?? '').trim())
      form.closest('dialog')?.close()
      onDone()
    } catch (failure) {
      setError(failure as Error)
    }
    setBusy(false)
  }
  return (
    <form
      onSubmit={(event) => {
        event.preventDefault()
        void submit(event.currentTarget)
      }}
    >
      {children}
      {error && <Notice tone="bad">{sentence(error.message)}</Notice>}
      <footer>
        <button type="button" onClick={(event) => event.currentTarget.closest('dialog')?.close()}>
          Cancel
        </button>
        <button type="submit" class={isDangerous ? 'primary danger' : 'primary'} disabled={isBusy}>
          {label}
        </button>
      </footer>
    </form>
  )
}
